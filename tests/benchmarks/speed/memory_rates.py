"""The rates of one core that, beside the store's own, decide how long a save or a load takes."""

import mmap

import torch
from costs import timed
from rounds import Samples, record


def new_pages(size: int, advice: int) -> torch.Tensor:
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    memory.madvise(advice)
    return torch.frombuffer(memory, dtype=torch.uint8)


def measure_machine(size: int, repeats: int) -> Samples:
    torch.set_num_threads(1)
    source = new_pages(size, mmap.MADV_HUGEPAGE).fill_(1)
    samples: Samples = {}
    # They are kept, since pages that have just been freed may be quicker to get than those that a real job finds.
    targets: list[torch.Tensor] = []

    def copy(name: str) -> None:
        record(samples, "rate", name, size / timed(lambda: targets[-1].copy_(source)).seconds)

    for _ in range(repeats):
        for name, advice in (("fresh pages", mmap.MADV_NOHUGEPAGE), ("fresh huge pages", mmap.MADV_HUGEPAGE)):
            targets.append(new_pages(size, advice))
            copy(f"Copy to {name}")
        copy("Copy to pages in use")
    return samples
