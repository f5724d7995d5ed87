"""Converting PyTorch's checkpoints to a plain Hugging Face folder, from a cold page cache to a durable result."""

import ctypes
import functools
import math
import mmap
import os
import re
import resource
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import safetensors.torch
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from bridge import call
from folders import drop_from_cache, make_empty, sync
from memory import resident
from rounds import Samples, in_turns, record
from states import Shapes
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Shard
from transfers import CAIRN, LIMIT

PYTORCH = "PyTorch, then safetensors"
FILE, DCP = "a .pt file", "a DCP folder"
SOURCES = {FILE: "file/model.pt", DCP: "dcp"}
LIMIT_ROOM = 256 << 20

Weights = dict[str, torch.Tensor]
Measured = dict[str, float]  # by quantity


def leave_dcp_folder(shapes: Shapes, folder: Path) -> None:
    """Each rank writes its rows of every weight, as under FSDP2. Collective."""
    torch.serialization.set_crc32_options(True)
    torch.manual_seed(dist.get_rank())
    ranks = dist.get_world_size()
    mesh = init_device_mesh("cpu", (ranks,))
    rows = {name: torch.rand(shape[0] // ranks, *shape[1:]) for name, shape in shapes.items()}
    make_empty(folder)
    weights = {name: DTensor.from_local(tensor, mesh, [Shard(0)]) for name, tensor in rows.items()}
    dcp.save(weights, checkpoint_id=folder / SOURCES[DCP])


def load_with_pytorch(source: Path) -> Weights:
    if source.is_file():
        return dict(torch.load(source, mmap=True, weights_only=True))
    stored = dcp.FileSystemReader(source).read_metadata().state_dict_metadata
    weights = {name: torch.empty(each.size, dtype=each.properties.dtype) for name, each in stored.items()}
    dcp.load(weights, checkpoint_id=source)
    return weights


def digest_of(weights: Weights) -> dict[str, int]:
    return {name: int(tensor.view(torch.int32).sum(dtype=torch.int32)) for name, tensor in weights.items()}


def in_this_process(work: Callable[[], object]) -> Measured:
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident("VmRSS")
    start, cpu_start = time.perf_counter(), time.process_time()
    work()
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    return {"convert": seconds, "convert CPU": cpu_seconds, "extra bytes": resident("VmHWM") - before}


def by_pytorch(source: Path, out: Path) -> Measured:
    def work() -> None:
        safetensors.torch.save_file(load_with_pytorch(source), out / "model.safetensors", {"format": "pt"})
        sync(out / "model.safetensors", out)

    return in_this_process(work)


def by_cairn(source: Path, out: Path) -> Measured:
    def cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    program = Path(os.environ["CAIRN_BENCH_BRIDGE"]).parents[1] / "bin/cairn"
    command = [str(program), "convert", str(source), str(out / "model"), "--plugin=hf_export"]
    start, cpu_start, peak = time.perf_counter(), cpu_seconds(), 0
    with subprocess.Popen([*command, "--option=compression=none"], stdout=subprocess.DEVNULL) as process:
        # The peak that the kernel reports at a child's end starts from its parent's, so this watches the child's own.
        while process.poll() is None:
            if found := re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text()):
                peak = int(found[1]) * 1024
            time.sleep(0.01)
    if process.returncode != 0:
        raise RuntimeError(f"cairn could not convert {source}")
    return {"convert": time.perf_counter() - start, "convert CPU": cpu_seconds() - cpu_start, "extra bytes": peak}


def at_the_limit(source: Path, out: Path, size: int) -> Measured:
    """Reads and writes so many bytes at the same time, with neither waiting for the other."""

    def touched() -> mmap.mmap:
        memory = mmap.mmap(-1, min(size, LIMIT_ROOM), mmap.MAP_PRIVATE)
        memory.madvise(mmap.MADV_HUGEPAGE)
        torch.frombuffer(memory, dtype=torch.float32).uniform_()
        return memory

    def transfer(name: str, path: Path, memory: mmap.mmap) -> None:
        call(name, path, ctypes.byref(ctypes.c_char.from_buffer(memory)), len(memory), size)

    rooms = [touched(), touched()]
    with ThreadPoolExecutor(2) as threads:
        cost = in_this_process(
            lambda: list(threads.map(transfer, ("read_raw", "write_raw"), (source, out / "raw"), rooms))
        )
    del cost["extra bytes"]
    return cost


def measure_conversions(shapes: Shapes, folder: Path, repeats: int) -> dict[str, Samples]:
    """By source. `folder` has what leave_dcp_folder wrote. The sources share the limit's turn in each round."""
    sources, out = {title: folder / name for title, name in SOURCES.items()}, folder / "out"
    torch.serialization.set_crc32_options(True)
    weights = load_with_pytorch(sources[DCP])
    digest = digest_of(weights)
    sources[FILE].parent.mkdir()
    torch.save(weights, sources[FILE])
    del weights

    size = sum(4 * math.prod(shape) for shape in shapes.values()) // mmap.PAGESIZE * mmap.PAGESIZE
    turns: dict[str, tuple[str, list[str], Callable[[], Measured]]] = {
        LIMIT: (LIMIT, list(sources), functools.partial(at_the_limit, sources[FILE], out, size))
    }
    for title, source in sources.items():
        for name, convert in ((CAIRN, by_cairn), (PYTORCH, by_pytorch)):
            turns[f"{name}, {title}"] = (name, [title], functools.partial(convert, source, out))

    tables: dict[str, Samples] = {title: {} for title in sources}
    for number, turn in enumerate(in_turns(turns, repeats)):
        name, titles, work = turns[turn]
        make_empty(out)
        drop_from_cache(folder)
        for quantity, value in work().items():
            for title in titles:
                record(tables[title], quantity, name, value)
        if name == CAIRN and number < len(turns) and digest_in(out / "model") != digest:
            raise RuntimeError(f"Cairn did not give back the weights of {titles[0]}")
    make_empty(folder)
    return tables


def digest_in(model: Path) -> dict[str, int]:
    files = map(safetensors.torch.load_file, model.glob("*.safetensors"))
    return {name: total for weights in files for name, total in digest_of(weights).items()}
