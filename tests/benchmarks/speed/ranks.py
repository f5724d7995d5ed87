"""Runs a measurement on several ranks, each a new process with its share of the cores."""

import multiprocessing
import os
import socket
import traceback
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

import torch
import torch.distributed as dist

T = TypeVar("T")


def on_ranks(world_size: int, function: Callable[..., T], *arguments: object) -> T:
    """Gives rank 0's result."""
    ports = [free_port() for _ in range(2)]
    # The server imports PyTorch and the peers once, which takes each new process several seconds.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["chart", "sections"])
    with ProcessPoolExecutor(world_size, context) as pool:
        futures = [pool.submit(as_rank, rank, world_size, ports, function, *arguments) for rank in range(world_size)]
        return [future.result() for future in futures][0]


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def as_rank(rank: int, world_size: int, ports: list[int], function: Callable[..., T], *arguments: object) -> T:
    torch_port, cairn_port = ports
    warnings.simplefilter("ignore")
    os.environ |= {"RANK": str(rank), "WORLD_SIZE": str(world_size), "GLOO_SOCKET_IFNAME": "lo"}
    os.environ |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(cairn_port)}
    os.environ.setdefault("CAIRN_LOG", "error")
    torch.set_num_threads(max(1, len(os.sched_getaffinity(0)) // world_size))
    # Its CRC is no part of what the peers are asked for, and without it they are faster.
    torch.serialization.set_crc32_options(False)
    dist.init_process_group("gloo", f"tcp://127.0.0.1:{torch_port}", rank=rank, world_size=world_size)
    try:
        result = function(*arguments)
    except Exception:
        # The pool ends the other ranks only if this process ends. They would wait for it otherwise.
        traceback.print_exc()
        os._exit(1)
    dist.barrier()
    dist.destroy_process_group()
    return result


def over_ranks(value: float, operation: str) -> float:
    """`operation` is MIN, MAX or SUM."""
    tensor = torch.tensor(value, dtype=torch.float64)
    dist.all_reduce(tensor, getattr(dist.ReduceOp, operation))
    return float(tensor)
