"""Forked children and the end of the interpreter neither hang nor crash."""

import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from jobs import SECONDS, run_ranks, started_ranks
from runs import assert_same, config, resume, small_model, steps_in
from torchdata.stateful_dataloader import StatefulDataLoader

import cairn

FORK = multiprocessing.get_context("fork")


def load_in_child(checkpoints):
    with pytest.raises(cairn.UsageError, match="not to a forked one"):
        checkpoints.end_step()
    checkpoints.close()
    assert len(cairn.load_weights("run/state/step-0")) == 9


def fork_during_saves():
    model = small_model()
    loader = torch.utils.data.DataLoader(range(4), num_workers=2, multiprocessing_context=FORK)
    with cairn.Checkpointer(config(every={"steps": 1}, run={"handle_signals": True})) as checkpoints:
        checkpoints.track("default", model)
        checkpoints.resume()
        checkpoints.save()
        assert_same(cairn.load_weights("run/state"), dict(model.state_dict()))
        for _ in range(4):
            checkpoints.end_step()
            assert sum(loader) == 6
        child = FORK.Process(target=load_in_child, args=(checkpoints,))
        child.start()
        child.join()
        assert child.exitcode == 0

        ready = FORK.Event()
        sleeper = FORK.Process(target=lambda: ready.set() or signal.pause())
        sleeper.start()
        ready.wait()
        sleeper.terminate()
        sleeper.join()
        assert sleeper.exitcode == -signal.SIGTERM
        assert not checkpoints.end_step().stop


def test_children_that_are_forked_during_saves_work_and_can_be_ended():
    run_ranks(2, fork_during_saves)
    assert steps_in() == list(range(6))


def stop_by_a_signal_to_the_whole_group(kind):
    os.setpgid(0, 0)
    with cairn.Checkpointer(config(run={"handle_signals": True})) as checkpoints:
        checkpoints.resume()
        batches = iter(kind(range(100), num_workers=1, multiprocessing_context=FORK))
        next(batches)
        # From a process of its own, as a launcher's is.
        subprocess.run(["bash", "-c", f"kill -TERM -- -{os.getpid()}"], start_new_session=True, check=True)
        assert sum(batches) == 4950
        assert checkpoints.end_step().signal == signal.SIGTERM


@pytest.mark.parametrize("kind", [torch.utils.data.DataLoader, StatefulDataLoader])
def test_a_loaders_workers_live_through_the_signal_that_stops_the_run(kind):
    run_ranks(1, stop_by_a_signal_to_the_whole_group, kind)
    assert steps_in() == [1]


def die_and_leave_a_child():
    checkpoints = cairn.Checkpointer(config())
    checkpoints.track("default", small_model())
    checkpoints.resume()
    checkpoints.save()
    if (child := os.fork()) == 0:
        signal.pause()
    Path("child").write_text(str(child))
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_child_that_outlives_a_killed_job_does_not_hold_its_run():
    with started_ranks(1, die_and_leave_a_child) as ((job,), _):
        try:
            # Not join(), which would wait for the child to close the job's pipe.
            while job.exitcode is None:
                job.join(0.01)
            assert resume(small_model()).step == 0
        finally:
            os.kill(int(Path("child").read_text()), signal.SIGKILL)


SCRIPT = """
import logging, os, sys, threading
import torch, torch.distributed as dist
import cairn

rank = int(sys.argv[1])
dist.init_process_group("gloo", store=dist.FileStore("store", 2), rank=rank, world_size=2)
logging.basicConfig(level=logging.INFO)
model = torch.nn.Conv2d(512, 512, 3).to(memory_format=torch.channels_last)
os.environ["CAIRN_HOST"] = f"node{rank}"
stream = {"plugin": "ddp_full", "every": {"steps": 1}, "mode": "overlap"}
streams = {"state": stream, "fast": stream | {"local": {"dir": "scratch/{host}"}}}
settings = {"run": {"dir": "run"}, "checkpoint": streams}
checkpoints = cairn.Checkpointer(settings)
checkpoints.track("default", model)
checkpoints.resume()
checkpoints.end_step()
"""


def run_scripts(ending):
    """Whole interpreters, since the tests' forked processes skip its shutdown."""
    Path("script.py").write_text(SCRIPT + ending)
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    ranks = [
        subprocess.Popen([sys.executable, "script.py", rank], env=environment, stderr=subprocess.PIPE, text=True)
        for rank in "01"
    ]
    try:
        return [(rank.communicate(timeout=SECONDS)[1], rank.returncode) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()


def test_a_save_in_flight_commits_when_the_program_ends_without_closing():
    (log, first), (_, second) = run_scripts("dist.destroy_process_group()")
    assert (first, second) == (0, 0), log
    assert "saved run/state/step-1" in log
    assert "Traceback" not in log
    assert steps_in() == [1]
    assert len(list(Path("scratch").glob("node[01]/*/fast/step-1/cairn.json"))) == 2


def test_a_program_ends_while_its_call_still_waits_for_another_rank():
    ending = """
checkpoints.save()
if rank == 0:
    threading.Thread(target=checkpoints.end_step, daemon=True).start()
    while checkpoints._worker.is_ready:
        pass
    sys.exit(3)
try:
    dist.barrier()
except RuntimeError:
    raise KeyboardInterrupt from None
"""
    (log, first), (_, second) = run_scripts(ending)
    assert (first, second) == (3, -signal.SIGINT), log
    assert steps_in() == [1]


def test_a_program_ends_while_its_restore_still_fetches_from_another_host():
    ending = """
import shutil
from cairn._ranks import Channel

checkpoints.before_update()
checkpoints.close()
if rank == 0:
    shutil.rmtree("scratch/node0")
checkpoints = cairn.Checkpointer(settings)
checkpoints.track("default", model)
exchange = Channel.exchange

def stall(channel, sends, receives):
    if channel is checkpoints._ranks._local and any(len(data) > 1 << 20 for _, data in sends):
        dist.barrier()
        print("stalled", file=sys.stderr, flush=True)
        # Only the end of the other rank ends this.
        dist.barrier()
    exchange(channel, sends, receives)

if rank == 0:
    threading.Thread(target=checkpoints.resume, daemon=True).start()
    dist.barrier()
    sys.exit(3)
Channel.exchange = stall
try:
    checkpoints.resume()
except cairn.Error:
    sys.exit(4)
"""
    (log, first), (other_log, second) = run_scripts(ending)
    assert (first, second) == (3, 4), log + other_log
    assert "stalled" in other_log
