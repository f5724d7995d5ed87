"""Checks the Python package on a GPU. On CPUs the same checks show only that they themselves work."""

import argparse
import contextlib
import dataclasses
import functools
import logging.handlers
import os
import re
import subprocess
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterator
from unittest import mock

import torch
import torch.distributed as dist
from checks import MODES, PYTHON_GROUPS
from python_job import OVERFLOWING_STEPS, RESUMED, SAVE_EVERY, Average, Job, Recipe

import cairn
from cairn._tensors import LocalTensor

STEPS = RESUMED + SAVE_EVERY
BACKGROUND_MODES = ("async", "overlap")
BUSY_CYCLES = 10**9  # about half a second
NewJob = Callable[[Recipe, int], Job]
WARNINGS = logging.handlers.BufferingHandler(capacity=sys.maxsize)


def expect_same_values(found: Job, expected: Job) -> None:
    """The expected values are cast to the dtypes that were found."""
    ours, theirs = found.tensors(), expected.tensors()
    assert ours.keys() == theirs.keys(), f"only one job has {sorted(ours.keys() ^ theirs.keys())}"
    for name, tensor in ours.items():
        assert torch.equal(tensor.cpu(), theirs[name].cpu().to(tensor.dtype)), f"{name} has other values"


def expect_exact_resume(recipe: Recipe, new_job: NewJob = Job) -> Job:
    """The first job trains on during its save. The second has another seed, so all must come from the checkpoint."""
    straight = new_job(recipe, 1)
    straight.train(STEPS)
    new_job(recipe, 1).run("run", 0, RESUMED + 1)
    resumed = new_job(recipe, 2).run("run", RESUMED, STEPS)
    expect_same_values(resumed, straight)
    for name, expected in straight.tensors().items():
        found = resumed.tensors()[name]
        assert (found.device, found.dtype, found.stride()) == (expected.device, expected.dtype, expected.stride()), name
    assert resumed.scaler.state_dict() == straight.scaler.state_dict()
    return resumed


@contextlib.contextmanager
def on_a_stream_of_its_own(device: str) -> Iterator[None]:
    with contextlib.nullcontext() if device == "cpu" else torch.cuda.stream(torch.cuda.Stream()):
        yield


def keep_busy(device: str) -> None:
    """What the current stream is given next stays queued for a while."""
    if device != "cpu":
        torch.cuda._sleep(BUSY_CYCLES)


def job_with_work_queued(recipe: Recipe, seed: int) -> Job:
    """A copy that does not wait for the stream saves the state before the update, or is wiped after the load."""
    job = Job(recipe, seed)

    def before_update(checkpoints: cairn.Checkpointer | None) -> None:
        if checkpoints and job.steps == RESUMED - 1:
            # Otherwise the stream could run dry while the next save waits for the one before it.
            checkpoints.save()
            keep_busy(recipe.device)

    job.before_update = before_update
    if seed != 1:
        keep_busy(recipe.device)
        for weight in job.model.parameters():
            weight.detach().zero_()
    return job


@contextlib.contextmanager
def copies_through_python() -> Iterator[list[str]]:
    """Lists the calls with which the core has PyTorch copy a tensor."""
    calls: list[str] = []

    def noted(method: str) -> contextlib.AbstractContextManager[object]:
        original = getattr(LocalTensor, method)

        def call(*arguments: object) -> object:
            calls.append(method)
            return original(*arguments)

        return mock.patch.object(LocalTensor, method, call)

    with noted("copy_to_host"), noted("begin_write"):
        yield calls


def resumes_after_skipped_steps(recipe: Recipe) -> None:
    job = expect_exact_resume(dataclasses.replace(recipe, scaled=True))
    updates = {int(state["step"]) for state in job.optimizer.state.values()}
    assert updates == {STEPS - len(OVERFLOWING_STEPS)}, f"GradScaler has let {updates} of {STEPS} steps through"


def resumes_with_work_queued(recipe: Recipe) -> None:
    # On a GPU, one weight is larger than a batch of paced copies, and than a load's pinned memory holds at a time.
    width = recipe.width if recipe.device == "cpu" else 4200
    with on_a_stream_of_its_own(recipe.device):
        expect_exact_resume(dataclasses.replace(recipe, width=width), job_with_work_queued)


def copies_take_cairns_own_queue(recipe: Recipe) -> None:
    with copies_through_python() as calls:
        expect_exact_resume(recipe)
    assert not calls, f"PyTorch has made {len(calls)} copies"
    assert not WARNINGS.buffer, f"Cairn has warned: {[record.getMessage() for record in WARNINGS.buffer]}"


def channels_last_resumes(recipe: Recipe) -> None:
    # With so many channels, the convolution's weight is copied in several pieces.
    with on_a_stream_of_its_own(recipe.device), copies_through_python() as calls:
        expect_exact_resume(dataclasses.replace(recipe, channels=344, channels_last=True), job_with_work_queued)
    assert set(calls) == {"copy_to_host", "begin_write"}, "the copies that this checks were not made"


def a_load_casts(recipe: Recipe) -> None:
    with on_a_stream_of_its_own(recipe.device):
        saved = Job(recipe).run("run", 0, SAVE_EVERY)
        for dtype in (torch.bfloat16, torch.float64):
            job = job_with_work_queued(dataclasses.replace(recipe, dtype=dtype), 2).run("run", SAVE_EVERY, SAVE_EVERY)
            assert job.tensors()["0.weight:exp_avg"].dtype == dtype
            expect_same_values(job, saved)


def a_buffer_gets_its_stored_shape(recipe: Recipe) -> None:
    def job_with_queue(length: int) -> Job:
        job = Job(recipe)
        job.model.register_buffer("queue", torch.rand(length, device=recipe.device))
        return job

    with on_a_stream_of_its_own(recipe.device):
        saved = job_with_queue(1000).run("run", 0, SAVE_EVERY)
        job = job_with_queue(0)
        # Whatever the load queues on the default stream would come last.
        with contextlib.nullcontext() if recipe.device == "cpu" else torch.cuda.stream(torch.cuda.default_stream()):
            keep_busy(recipe.device)
        job.run("run", SAVE_EVERY, SAVE_EVERY)
        if recipe.device != "cpu":
            torch.cuda.synchronize()
        expect_same_values(job, saved)


def state_moves_to_the_cpu_and_back(recipe: Recipe) -> None:
    before = Job(recipe).run("run", 0, SAVE_EVERY)
    for device in ("cpu", recipe.device):
        job = Job(dataclasses.replace(recipe, device=device), 2)
        with job.running("run", before.steps) as checkpoints:
            expect_same_values(job, before)
            assert {tensor.device.type for tensor in job.tensors().values()} == {device}
            job.train(before.steps + SAVE_EVERY, checkpoints)
        before = job


def an_average_comes_back_on_its_device(recipe: Recipe, has_tensors: bool) -> None:
    def job_with_average(recipe: Recipe, seed: int) -> Job:
        job = Job(recipe, seed)
        job.others["average"] = Average()
        if has_tensors:
            job.others["average"].update(job.model)
        return job

    expect_exact_resume(recipe, job_with_average)


def fsdp2_resumes_and_loads_unsharded(recipe: Recipe) -> None:
    dist.init_process_group("gloo" if recipe.device == "cpu" else "nccl", store=dist.HashStore(), rank=0, world_size=1)
    try:
        sharded = dataclasses.replace(recipe, sharded=True)
        expect_exact_resume(sharded)
        expect_same_values(Job(recipe, 2).run("run", STEPS, STEPS), Job(sharded, 2).run("run", STEPS, STEPS))
    finally:
        dist.destroy_process_group()


def leave_a_save_in_flight(recipe: Recipe) -> object:
    job = job_with_work_queued(recipe, 1)
    checkpoints = job.resume(recipe.mode)
    job.train(RESUMED, checkpoints)
    return checkpoints


def an_exit_is_clean_and_commits(recipe: Recipe) -> None:
    command = [sys.executable, "-B", __file__, "--device", recipe.device, "--leave-saves-in-flight"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, f"the exit status is {done.returncode}, after: {done.stderr}"
    assert not re.search("Traceback|Exception ignored|GPU .* could not", done.stderr), done.stderr
    straight = Job(recipe)
    straight.train(RESUMED)
    for mode in BACKGROUND_MODES:
        expect_same_values(Job(recipe, 2).run(mode, RESUMED, RESUMED), straight)


def checks_on(device: str) -> dict[str, dict[str, Callable[[], object]]]:
    """By group, and then by title."""

    def check(
        function: Callable[[Recipe], object], mode: str = "overlap", adamw: str = "plain"
    ) -> Callable[[], object]:
        return functools.partial(function, Recipe(device, mode, adamw))

    resumes = {
        f"{title}, {mode}, {adamw} AdamW": check(function, mode, adamw)
        for title, function, kinds in (
            ("an exact resume", expect_exact_resume, ("plain", "fused", "capturable")),
            ("GradScaler skips steps", resumes_after_skipped_steps, ("plain", "fused")),
        )
        for mode in MODES
        for adamw in kinds
    }
    copies = {
        **{f"Cairn's own queue copies, {mode}": check(copies_take_cairns_own_queue, mode, "fused") for mode in MODES},
        **{f"work is queued on a stream, {mode}": check(resumes_with_work_queued, mode) for mode in MODES},
        "channels_last": check(channels_last_resumes),
        "a load casts": check(a_load_casts),
        "a buffer gets its stored shape": check(a_buffer_gets_its_stored_shape),
        "to the CPU and back": check(state_moves_to_the_cpu_and_back, adamw="fused"),
        "an EMA": check(functools.partial(an_average_comes_back_on_its_device, has_tensors=True)),
        "an EMA that starts empty": check(functools.partial(an_average_comes_back_on_its_device, has_tensors=False)),
    }
    fsdp2 = {f"FSDP2, {mode}": check(fsdp2_resumes_and_loads_unsharded, mode) for mode in MODES}
    exits = {"an exit with a save in flight": check(an_exit_is_clean_and_commits)}
    return dict(zip(PYTHON_GROUPS, (resumes, copies, fsdp2, exits), strict=True))


def passes(title: str, check: Callable[[], object]) -> bool:
    """Prints GoogleTest's lines, which the kit's runner reads."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        try:
            check()
        except Exception:
            print(f"{title}: Failure\n{traceback.format_exc()}", flush=True)
            return False
    print(f"[       OK ] {title}", flush=True)
    return True


def set_up(device: str) -> None:
    warnings.simplefilter("ignore")
    os.environ |= {"CUBLAS_WORKSPACE_CONFIG": ":4096:8", "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    torch.set_num_threads(1)
    torch.set_deterministic_debug_mode("error")
    if device != "cpu":
        torch.cuda.set_device(0)


def main(device: str, groups: list[str]) -> int:
    WARNINGS.setLevel(logging.WARNING)
    for handler in (WARNINGS, logging.StreamHandler()):
        logging.getLogger("cairn").addHandler(handler)
    outcomes = [passes(title, check) for group in groups for title, check in checks_on(device)[group].items()]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), help="by default, a GPU if there is one")
    parser.add_argument("--only", nargs="+", choices=PYTHON_GROUPS, default=list(PYTHON_GROUPS))
    parser.add_argument("--leave-saves-in-flight", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    chosen = options.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if chosen == "cpu" and not options.device:
        print("SKIPPED: PyTorch finds no GPU, so these ran on CPUs instead", flush=True)
    set_up(chosen)
    if options.leave_saves_in_flight:
        # Its warnings, such as that pinning is refused, are other checks' business, unless they come at the exit.
        logging.getLogger("cairn").setLevel(logging.ERROR)
        still_open = [leave_a_save_in_flight(Recipe(chosen, mode)) for mode in BACKGROUND_MODES]
        logging.getLogger("cairn").setLevel(logging.WARNING)
    else:
        sys.exit(main(chosen, options.only))
