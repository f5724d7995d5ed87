"""Runs a test module's functions in other processes, as the ranks of a job or by themselves.

The processes are forked from a server that has imported PyTorch, which saves seconds for each.
"""

import contextlib
import multiprocessing
import os
import tempfile
import time
from datetime import timedelta
from multiprocessing.connection import wait
from pathlib import Path

import torch
import torch.distributed as dist

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [
        "cairn",
        "pytest",
        "torch.distributed.optim",
        "torch.distributed.pipelining",
        "transformers.models.gpt2.modeling_gpt2",
    ]
)
SECONDS = 240


def as_rank(function, arguments, rank, size, folder, meeting_place):
    os.chdir(folder)
    os.environ.update(GLOO_SOCKET_IFNAME="lo", RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(size))
    torch.set_num_threads(1)
    store = dist.FileStore(str(meeting_place / "store"), size)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=size, timeout=timedelta(seconds=SECONDS))
    torch.save(function(*arguments), meeting_place / f"{rank}.pt")
    dist.destroy_process_group()


@contextlib.contextmanager
def started_ranks(size, function, *arguments):
    """Gives the processes, and the folder in which each leaves its result."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        processes = [
            CONTEXT.Process(target=as_rank, args=(function, arguments, rank, size, os.getcwd(), folder))
            for rank in range(size)
        ]
        try:
            for process in processes:
                process.start()
            yield processes, folder
        finally:
            for process in processes:
                if process.pid is not None:
                    process.kill()
                    process.join()


def run_ranks(size, function, *arguments):
    """What `function(*arguments)` returns on each rank of a Gloo job in the working folder."""
    with started_ranks(size, function, *arguments) as (processes, folder):
        until = time.monotonic() + SECONDS
        while running := [process.sentinel for process in processes if process.exitcode is None]:
            assert wait(running, until - time.monotonic()), "the job has hung"
            assert not any(process.exitcode for process in processes), "a rank has failed, and its stderr says why"
        assert [process.exitcode for process in processes] == [0] * size
        return [torch.load(folder / f"{rank}.pt", weights_only=False) for rank in range(size)]
