"""Each request of a job or a command in turn meets a fault. CAIRN_SWEEP_STRIDE=1 tries them all."""

import itertools
import os
import re
from concurrent.futures import Future, ThreadPoolExecutor

import pytest
from proxy import Fate, Proxy, Refusal
from workplace import CAIRN, output_of

STRIDE = int(os.environ.get("CAIRN_SWEEP_STRIDE", "47"))
ELEMENTS = 2_200_000  # two parts
QUICK = {"CAIRN_S3_STALL_SECONDS": "2"}
PASSING_FAULTS = {
    "500": Refusal(500, "InternalError"),
    "503": Refusal(503, "SlowDown"),
    "200 with an error": Refusal(200, "InternalError"),
    "reset": Fate.RESET,
    "hang": Fate.HANG,
    "lost reply": Fate.LOSE_REPLY,
}
FATAL_FAULTS = ["kill", "kill once the server has acted", "outage"]
FAULTS = [*PASSING_FAULTS, *FATAL_FAULTS]


def run_with_fault(place, command, fault, number):
    """Gives the exit status, the output and the request that was struck, if there were that many."""
    started = Future()

    def judge(request):
        if fault == "outage" and request.number >= number:
            return Refusal(500, "InternalError")
        if request.number != number:
            return Fate.PASS
        if fault in PASSING_FAULTS:
            return PASSING_FAULTS[fault]
        started.result().kill()
        return Fate.HANG if fault == "kill" else Fate.LOSE_REPLY

    variables = QUICK if fault == "hang" else {"AWS_MAX_ATTEMPTS": "2"} if fault == "outage" else {}
    with Proxy(place.server.port, judge) as proxy:
        started.set_result(place.start(command, AWS_ENDPOINT_URL=proxy.endpoint, **variables))
        output = output_of(started.result())
    struck = proxy.requests[number - 1] if number <= len(proxy.requests) else None
    return started.result().returncode, output, struck


def sweep(fault, trial):
    """`trial(number)` gives whether there was a request of that number. They mostly wait, so several run at once."""
    numbers = itertools.count(1 + 5 * FAULTS.index(fault) % STRIDE, STRIDE)
    struck = 0
    with ThreadPoolExecutor(3) as pool:
        while True:
            results = list(pool.map(trial, list(itertools.islice(numbers, 3))))
            struck += sum(results)
            if not all(results):
                break
    print(f"{fault}: {struck} requests")
    assert struck > 0


def audit(place, run, committed):
    whole = place.whole_checkpoints(f"{run}/")
    assert {one["path"] for one in place.listing(place.url(run))} == set(map(place.url, whole))
    assert committed[-1] in whole.values()
    assert len(whole) >= 2
    return whole


def require_tidy(place, run, whole):
    """Nothing is left but checkpoints, tombstones and the run's own small objects."""
    for key in place.keys(f"{run}/"):
        is_small = key.removeprefix(f"{run}/") in (".cairn-lease", "cairn-run.json", "saves/latest")
        is_a_checkpoints = "/".join(key.split("/")[:3]) in whole and ".cairn-" not in key
        assert is_small or is_a_checkpoints or b"tombstone" in place.read(key), key
    assert place.unfinished_uploads(f"{run}/") == []


@pytest.mark.parametrize("fault", FAULTS)
def test_no_fault_loses_a_commit_or_shows_a_torn_checkpoint(place, fault):
    def trial(number):
        run = f"run-{number}"
        place.run(place.job(run, 2, elements=ELEMENTS))
        status, output, struck = run_with_fault(place, place.job(run, 1, elements=ELEMENTS), fault, number)
        try:
            committed = [2, *map(int, re.findall(r"committed (\d+)", output))]
            whole = audit(place, run, committed)
            if fault in PASSING_FAULTS or not struck:
                assert (status, committed) == (0, [2, 2, 3])
            else:
                place.delete(f"{run}/.cairn-lease")  # saves the wait, which test_lease.py has
                assert f"resumed {max(whole.values())}" in place.run(place.job(run, 1, elements=ELEMENTS))
                whole = audit(place, run, [max(whole.values()) + 1])
            require_tidy(place, run, whole)
        except AssertionError as error:
            raise AssertionError(f"{fault} at {struck}:\n{output}\n{error}") from error
        place.delete(*place.keys(f"{run}/"))
        return struck is not None

    sweep(fault, trial)


@pytest.mark.parametrize("fault", ["lost reply", *FATAL_FAULTS])
def test_an_overwrite_always_leaves_the_old_or_the_new_and_the_users_files(place, fault):
    place.run(place.job("run", 2, elements=ELEMENTS))

    def trial(number):
        target = place.url(f"out-{number}/model")
        place.cairn("convert", place.url("run/saves/step-1"), target, "--plugin=zero_sharded")
        place.write(f"out-{number}/model/notes.txt", b"mine")
        arguments = ["convert", place.url("run/saves/step-2"), target, "--plugin=ddp_full", "--overwrite"]
        status, output, struck = run_with_fault(place, [CAIRN, *arguments], fault, number)
        try:
            assert ": OK" in place.cairn("verify", target)
            if fault == "lost reply":
                assert status == 0
            else:
                place.delete(f"out-{number}/.cairn-lease-model")
                place.cairn(*arguments)
            assert place.whole_checkpoints(f"out-{number}/") == {f"out-{number}/model": 2}
            assert place.read(f"out-{number}/model/notes.txt") == b"mine"
            assert [key for key in place.keys(f"out-{number}/") if ".cairn-" in key or "-rank0-" in key] == []
            assert place.unfinished_uploads(f"out-{number}/") == []
        except AssertionError as error:
            raise AssertionError(f"{fault} at {struck}:\n{output}\n{error}") from error
        place.delete(*place.keys(f"out-{number}/"))
        return struck is not None

    sweep(fault, trial)


@pytest.mark.parametrize("step", ["POST .*uploads", "PUT .*partNumber", "POST .*uploadId", "PUT .*/cairn.json"])
def test_a_lost_reply_to_a_step_that_cannot_be_repeated_costs_nothing(place, step):
    lost = []

    def judge(request):
        if lost or not re.match(step, f"{request.method} {request.path}"):
            return Fate.PASS
        lost.append(request)
        return Fate.LOSE_REPLY

    with Proxy(place.server.port, judge) as proxy:
        assert "committed 1" in place.run(place.job("run", 1, elements=ELEMENTS), AWS_ENDPOINT_URL=proxy.endpoint)
    assert lost
    require_tidy(place, "run", place.whole_checkpoints("run/"))


@pytest.mark.parametrize("status", [429, 502, 504])
def test_a_gateways_passing_error_is_retried(place, status):
    def judge(request):
        return Refusal(status, "Busy") if request.number % 40 == 1 else Fate.PASS

    with Proxy(place.server.port, judge) as proxy:
        assert "committed 2" in place.run(place.job("run", 2), AWS_ENDPOINT_URL=proxy.endpoint)


def test_an_outage_is_told_of_before_the_save_fails(place):
    outage = []

    def judge(request):
        if request.is_for_the_lease or not (outage or "step-2/cairn.json" in request.path):
            return Fate.PASS
        outage.append(request)
        return Refusal(503, "SlowDown")

    with Proxy(place.server.port, judge) as proxy:
        output = place.run(place.job("run", 2), status=1, AWS_ENDPOINT_URL=proxy.endpoint, AWS_MAX_ATTEMPTS="4")
    assert "failed, and is tried again: the server is busy" in output
    assert "could not save step 2" in output
    assert [request.method for request in outage[:5]] == ["PUT", "PUT", "PUT", "PUT", "GET"]


def test_the_next_job_aborts_a_killed_jobs_upload_and_nobody_elses(place):
    place.client.create_multipart_upload(Bucket=place.bucket, Key="run/saves/step-10/theirs")
    job = Future()

    def judge(request):
        if "partNumber" not in request.path:
            return Fate.PASS
        job.result().kill()
        return Fate.HANG

    with Proxy(place.server.port, judge) as proxy:
        job.set_result(place.start(place.job("run", 1, elements=ELEMENTS), AWS_ENDPOINT_URL=proxy.endpoint))
        output_of(job.result())
    assert len(place.unfinished_uploads()) == 2
    place.delete("run/.cairn-lease")
    place.run(place.job("run", 1, elements=ELEMENTS))
    assert place.unfinished_uploads() == ["run/saves/step-10/theirs"]


@pytest.mark.parametrize("keep", ["{last=2, every_steps=2}", "{last=1000}"])
def test_a_save_makes_no_more_requests_in_an_older_run(place, keep):
    if place.server.kind == "seaweedfs":
        pytest.skip("it goes on listing pruned checkpoints for a while, and a save looks into those")
    with Proxy(place.server.port) as proxy:
        place.run(place.job("run", 40, f"checkpoint.saves.keep={keep}"), AWS_ENDPOINT_URL=proxy.endpoint)
    # The lease is renewed by the clock.
    paths = [f"{one.method} {one.path}" for one in proxy.requests if not one.is_for_the_lease]

    def requests_for(first, last):
        starts = [paths.index(f"PUT /{place.bucket}/run/saves/step-{step}/.cairn-claim") for step in (first, last)]
        return starts[1] - starts[0]

    assert len(place.whole_checkpoints("run/")) >= 20
    # Each save looks again at one older checkpoint, in turn, which takes one request or two.
    assert requests_for(30, 40) <= requests_for(6, 16) + 10
