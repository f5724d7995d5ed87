"""What a piece of work costs, by the clock and by the kernel's counts."""

import dataclasses
import time
from collections.abc import Callable
from pathlib import Path

import torch.distributed as dist
from ranks import over_ranks


@dataclasses.dataclass(frozen=True)
class Cost:
    seconds: float  # from when all ranks are ready until the last is done
    cpu_seconds: float  # this and the rest are sums over all ranks and their threads
    bytes_read: float
    bytes_written: float

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(*map(sum, zip(dataclasses.astuple(self), dataclasses.astuple(other), strict=True)))


def io_counts() -> dict[str, int]:
    lines = Path("/proc/self/io").read_text().splitlines()
    return {name: int(count) for name, count in (line.split(": ") for line in lines)}


def timed(work: Callable[[], object]) -> Cost:
    """Collective."""
    dist.barrier()
    before = io_counts()
    start, cpu_start = time.perf_counter(), time.process_time()
    work()
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    # A rank that is done may still be reading or writing for the others.
    seconds = over_ranks(seconds, "MAX")
    moved = {name: over_ranks(count - before[name], "SUM") for name, count in io_counts().items()}
    # The count of the calls misses mapped files, and that of the disk misses the page cache and tmpfs.
    read, written = max(moved["rchar"], moved["read_bytes"]), max(moved["wchar"], moved["write_bytes"])
    return Cost(seconds, over_ranks(cpu_seconds, "SUM"), read, written)
