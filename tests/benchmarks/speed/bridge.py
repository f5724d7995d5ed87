"""Calls bridge.cpp and disk_limit.cpp."""

import ctypes
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from states import SLOTS, State

Pointers = ctypes.c_void_p * len(SLOTS)


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(os.environ["CAIRN_BENCH_BRIDGE"])


def call(name: str, *arguments: object) -> None:
    def converted(argument: object) -> object:
        if isinstance(argument, str | Path):
            return os.fsencode(argument)
        return ctypes.c_int64(argument) if isinstance(argument, int) else argument

    if getattr(library(), f"bench_{name}")(*map(converted, arguments)) != 0:
        raise RuntimeError(f"{name} failed")


class Model:
    """A LibTorch module and its AdamW, over the memory of a state."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.handle = ctypes.c_void_p()
        call("new_model", ctypes.byref(self.handle))
        for name, tensors in state.tensors.items():
            shape = state.shapes[name]
            data = Pointers(*(tensor.data_ptr() for tensor in tensors))
            sizes = (ctypes.c_int64 * len(shape))(*shape)
            call("add", self.handle, name, sizes, len(shape), len(tensors[0]), data, str(tensors[0].device))

    def copy_back(self) -> None:
        """For after torch::load, which replaces the memory."""
        for index, tensors in enumerate(self.state.tensors.values()):
            data = Pointers()
            call("data_of", self.handle, index, data)
            for tensor, address in zip(tensors, data, strict=True):
                ctypes.memmove(tensor.data_ptr(), address, tensor.nbytes)

    def __del__(self) -> None:
        call("delete_model", self.handle)


def saving_config(state: State, folder: Path, mode: str, more: str = "") -> str:
    """Saves into `folder`/saves/latest at the steps that it is told to."""
    plugin = "zero_sharded" if state.sharded else "ddp_full"
    return f"run.dir = '{folder}'\n[checkpoint.saves]\nplugin = '{plugin}'\nmode = '{mode}'\nevery.episodes = 1\n{more}"


class FrontEnd(Protocol):
    """Cairn's Checkpointer in either language, with a state tracked. Its calls are collective."""

    def resume(self) -> None: ...
    def before_update(self) -> None: ...
    def end_step(self, save: bool) -> None: ...
    def close(self) -> None: ...


OpenFrontEnd = Callable[[str, Path], FrontEnd]  # takes a config and a folder for scratch files


class Checkpointer:
    """The C++ library's."""

    def __init__(self, model: Model, config: str, scratch: Path) -> None:
        self.model = model
        self.handle = ctypes.c_void_p()
        file = scratch / f"config-{os.getpid()}.toml"
        file.write_text(config)
        call("open", model.handle, file, ctypes.byref(self.handle))
        file.unlink()

    @staticmethod
    def saving(model: Model, folder: Path, mode: str, more: str = "") -> "Checkpointer":
        return Checkpointer(model, saving_config(model.state, folder, mode, more), folder)

    def resume(self) -> None:
        call("resume", self.handle)

    def before_update(self) -> None:
        call("before_update", self.handle)

    def end_step(self, save: bool) -> None:
        call("end_step", self.handle, int(save))

    def follow_commits(self) -> ctypes.c_int64:
        """Gives a number that end_step keeps at the newest committed step, on rank 0."""
        self.committed = ctypes.c_int64()
        call("follow_commits", self.handle, ctypes.byref(self.committed))
        return self.committed

    def close(self) -> None:
        call("close", self.handle)
