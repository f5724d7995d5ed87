"""A stream on the hosts' own disks, where each rank is a host."""

import os
import shutil
import signal
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from jobs import SECONDS, run_ranks, started_ranks
from layouts import ddp, fsdp, trainee_in
from runs import assert_same, config, steps_in, with_local_stream

import cairn
from cairn._ranks import Channel
from cairn._worker import wait_for_closing_workers


def open_on(hosts, *tracked):
    os.environ["CAIRN_HOST"] = hosts[dist.get_rank()]
    # Nobody may have to wait out this timeout.
    checkpoints = cairn.Checkpointer(with_local_stream(config(run={"timeout": 10 * SECONDS})))
    checkpoints.track("default", *tracked)
    return checkpoints


def wipe(host):
    dist.barrier()
    if dist.get_rank() == 0:
        shutil.rmtree(f"scratch/{host}")
    dist.barrier()


def train_on(hosts, layout, seed, end):
    """Gives where it has started, and its states from there on. It leaves as a crash does, with nothing durable."""
    trainee = trainee_in(layout, seed)
    checkpoints = open_on(hosts, trainee.tracked, trainee.optimizer)
    start = checkpoints.resume()
    states = {start.step: trainee.state()}
    for step in range(start.step, end):
        trainee.step(step)
        checkpoints.end_step()
        states[step + 1] = trainee.state()
    checkpoints.save("fast")
    checkpoints.close()
    return start, states


def lose_a_host_and_go_on():
    train_on("abc", fsdp, seed=0, end=2)
    wipe("a")
    start, states = train_on("cdb", fsdp, seed=1, end=4)
    assert start.checkpoint.endswith("/fast/step-2")
    unbroken = trainee_in(fsdp, seed=0)
    for step in range(4):
        unbroken.step(step)
    assert_same(states[4], unbroken.state())
    wipe("c")
    return states[4]


def go_on_and_finish():
    start, states = train_on("bd", ddp, seed=2, end=5)
    assert steps_in() == []
    trainee = trainee_in(ddp, seed=3)
    with open_on("bd", trainee.tracked, trainee.optimizer) as checkpoints:
        assert checkpoints.resume().step == 5
    return states[start.step]


def test_a_run_outlives_two_hosts_and_goes_on_in_another_layout_on_fewer_ranks():
    before = run_ranks(3, lose_a_host_and_go_on)[0]
    assert_same(run_ranks(2, go_on_and_finish), [before] * 2)
    assert steps_in() == [5]
    assert list(Path("scratch").glob("*/*")) == []


def own_state():
    return {"own": torch.rand(1024, 1024)}


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


def save_three_times_and_lose_a_host():
    state = {"weight": torch.zeros(10, 1024, 1024)}
    checkpoints = open_on("ab", state)
    checkpoints.resume()
    reads = []
    for _ in range(3):
        before = bytes_read()
        state["weight"] += 1
        checkpoints.end_step()
        checkpoints.save("fast")
        reads.append(bytes_read() - before)
    checkpoints.close()
    wipe("a")
    state["weight"].zero_()
    with open_on("bc", state) as checkpoints:
        assert (checkpoints.resume().step, state["weight"].unique().tolist()) == (3, [3.0])
    return reads


def test_after_the_first_save_copies_are_sent_from_memory_and_outlast_their_host():
    first, *later = map(sum, zip(*run_ranks(2, save_three_times_and_lose_a_host), strict=True))
    assert first >= 40 << 20
    assert max(later) < 10 << 20


def strike_in_transfer(moment, action):
    """Gives a call in which rank 1 does `action`, just as it should send a file's bytes to rank 0."""
    state = own_state()
    checkpoints = open_on("ab", state)
    checkpoints.resume()
    if moment == "writing":  # which sends the copies in any save but a job's first
        checkpoints.save("fast")
        state["own"] += 1
    if moment == "fetching":
        checkpoints.save("fast")
        checkpoints.close()
        wipe("a")
        checkpoints = open_on("ab", own_state())
    exchange = Channel.exchange

    def exchange_or_strike(channel, sends, receives):
        if channel is checkpoints._ranks._local and any(len(data) > 100_000 for _, data in sends):
            Channel.exchange = exchange
            action()
        exchange(channel, sends, receives)

    def save():
        if moment == "writing":
            checkpoints.end_step()
        checkpoints.save("fast")

    if dist.get_rank() == 1:
        Channel.exchange = exchange_or_strike
    return checkpoints, checkpoints.resume if moment == "fetching" else save


def interrupt_a_transfer(moment):
    pids = [None, None]
    dist.all_gather_object(pids, os.getpid())

    def interrupt_rank_zero_and_stall():
        os.kill(pids[0], signal.SIGINT)
        dist.barrier()

    checkpoints, call = strike_in_transfer(moment, interrupt_rank_zero_and_stall)
    if dist.get_rank() == 0:
        with pytest.raises(KeyboardInterrupt):
            call()
        wait_for_closing_workers()
        dist.barrier()
    else:
        with pytest.raises(cairn.Error, match="lost contact with rank 0"):
            call()
    checkpoints.close()
    with open_on("ab", own_state()) as checkpoints:
        return checkpoints.resume().checkpoint is not None


@pytest.mark.parametrize("moment", ["copying", "writing", "fetching"])
def test_ctrl_c_ends_a_transfer_between_hosts_and_a_new_checkpointer_takes_over(moment):
    assert run_ranks(2, interrupt_a_transfer, moment) == [moment != "copying"] * 2


def die_in_a_transfer(moment):
    checkpoints, call = strike_in_transfer(moment, lambda: os.kill(os.getpid(), signal.SIGKILL))
    with pytest.raises(cairn.Error, match="lost contact with rank 1"):
        call()
    checkpoints.close()


@pytest.mark.parametrize("moment", ["copying", "writing", "fetching"])
def test_a_rank_that_dies_in_a_transfer_between_hosts_frees_the_other(moment):
    with started_ranks(2, die_in_a_transfer, moment) as (ranks, _):
        for rank in ranks:
            rank.join(SECONDS)
        assert [rank.exitcode for rank in ranks] == [0, -signal.SIGKILL]
