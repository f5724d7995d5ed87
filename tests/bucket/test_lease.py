"""Two real jobs on one run, with the lease's real times."""

import signal

from workplace import output_of, read_until

ENDLESS = 10**9


def test_a_second_job_is_refused_while_the_first_lives_and_takes_over_once_it_is_frozen(place):
    first = place.start(place.job("run", ENDLESS), CAIRN_LOG="error")
    try:
        read_until(first, "committed 3")
        refusal = place.run(place.job("run", 1), status=1)
        assert f"another job is using {place.url('run')}: process {first.pid} on" in refusal

        first.send_signal(signal.SIGSTOP)
        # The wait is longer than this timeout, and is no part of it.
        output = place.run(place.job("run", 3, "run.timeout=15"))
        assert "waiting up to 20 s" in output
        before = place.whole_checkpoints("run/")
        record = place.read("run/cairn-run.json")

        first.send_signal(signal.SIGCONT)
        assert "another job has taken over" in output_of(first)
    finally:
        first.kill()
    assert first.returncode == 1
    assert place.whole_checkpoints("run/") == before
    assert place.read("run/cairn-run.json") == record
    # That job has released the lease, so this one does not wait.
    output = place.run(place.job("run", 1))
    assert f"resumed {max(before.values())}" in output
    assert "waiting" not in output
