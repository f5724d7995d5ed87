"""The contenders for a blocking save and a load. Each gives what one cost. A save ends durable."""

import ctypes
import functools
import mmap
from pathlib import Path
from typing import Any, Protocol

import safetensors.torch
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from bridge import Checkpointer, Model, OpenFrontEnd, call, saving_config
from costs import Cost, timed
from folders import sync
from states import State, bytes_of
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Shard


class Saver(Protocol):
    def save(self, folder: Path) -> Cost: ...
    def load(self, folder: Path) -> Cost: ...


class Limit:
    """Each rank moves its share of the bytes, from and to huge pages that have been touched."""

    def __init__(self, state: State) -> None:
        size = bytes_of(state.shapes) // dist.get_world_size() // mmap.PAGESIZE * mmap.PAGESIZE
        self.memory = mmap.mmap(-1, min(size, 2 << 30), mmap.MAP_PRIVATE)
        self.memory.madvise(mmap.MADV_HUGEPAGE)
        torch.frombuffer(self.memory, dtype=torch.float32).uniform_()
        self.arguments = (ctypes.byref(ctypes.c_char.from_buffer(self.memory)), len(self.memory), size)

    def write(self, folder: Path) -> None:
        call("write_raw", folder / str(dist.get_rank()), *self.arguments)

    def save(self, folder: Path) -> Cost:
        return timed(lambda: self.write(folder))

    def load(self, folder: Path) -> Cost:
        return timed(lambda: call("read_raw", folder / str(dist.get_rank()), *self.arguments))


class Cairn:
    """Each save is the first of a new run, so it has no files to share, and comes at the second step. Cairn makes its
    plan when a run starts, and from Python it checks the state after the first step. `with_start_up` times both."""

    def __init__(self, state: State, with_start_up: bool = False, front_end: OpenFrontEnd | None = None) -> None:
        self.state = state
        self.open = front_end or functools.partial(Checkpointer, Model(state))
        self.with_start_up = with_start_up

    def save(self, folder: Path) -> Cost:
        checkpoints = self.open(saving_config(self.state, folder, "sync"), folder)
        start_up = timed(checkpoints.resume) + timed(lambda: checkpoints.end_step(save=False))
        cost = timed(lambda: checkpoints.end_step(save=True))
        checkpoints.close()
        return cost + start_up if self.with_start_up else cost

    def load(self, folder: Path) -> Cost:
        checkpoints = self.open(f"resume.from = '{folder}/saves/latest'", folder)
        cost = timed(checkpoints.resume)
        checkpoints.close()
        return cost


class OwnFile:
    """For formats that know nothing of ranks: each writes its own rows, or rank 0 what all have."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.tensors = state.flat()
        self.name = str(dist.get_rank() if state.sharded else 0)

    def save(self, folder: Path) -> Cost:
        def work() -> None:
            if self.name == str(dist.get_rank()):
                self.write(folder / self.name)
                sync(*folder.glob(f"{self.name}*"), folder)

        return timed(work)

    def load(self, folder: Path) -> Cost:
        return timed(lambda: self.read(folder / self.name))

    def write(self, path: Path) -> None:
        raise NotImplementedError

    def read(self, path: Path) -> None:
        raise NotImplementedError

    def copy_in(self, loaded: dict[str, torch.Tensor]) -> None:
        for key, tensor in self.tensors.items():
            tensor.copy_(loaded[key])


class PythonTorch(OwnFile):
    def write(self, path: Path) -> None:
        torch.save(self.tensors, path)

    def read(self, path: Path) -> None:
        self.copy_in(torch.load(path, mmap=True, weights_only=True))


class Safetensors(OwnFile):
    def write(self, path: Path) -> None:
        safetensors.torch.save_file(self.tensors, path)

    def read(self, path: Path) -> None:
        self.copy_in(safetensors.torch.load_file(path))


class LibTorch(OwnFile):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.model = Model(state)

    def write(self, path: Path) -> None:
        call("torch_save", self.model.handle, path, path.with_suffix(".optimizer"))

    def read(self, path: Path) -> None:
        call("torch_load", self.model.handle, path, path.with_suffix(".optimizer"))

    def load(self, folder: Path) -> Cost:
        cost = super().load(folder)
        self.model.copy_back()
        self.model = Model(self.state)
        return cost


def dcp_state(state: State) -> dict[str, Any]:
    if not state.sharded:
        return state.flat()
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    return {
        key: DTensor.from_local(rows, mesh, [Shard(0)], shape=torch.Size(shape), stride=rows.stride())
        for key, shape, rows in state.items()
    }


class Dcp:
    def __init__(self, state: State | dict[str, Any], threads: int) -> None:
        self.tensors = dcp_state(state) if isinstance(state, State) else state
        self.threads = threads
        self.planner = dcp.DefaultSavePlanner(enable_plan_caching=True)

    def save(self, folder: Path) -> Cost:
        writer = dcp.FileSystemWriter(folder, thread_count=self.threads, sync_files=True)
        return timed(lambda: dcp.save(self.tensors, storage_writer=writer, planner=self.planner))

    def load(self, folder: Path) -> Cost:
        return timed(lambda: dcp.load(self.tensors, checkpoint_id=folder))
