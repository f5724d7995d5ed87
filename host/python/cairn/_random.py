"""The default random number generators of PyTorch, NumPy and Python."""

import contextlib
import json
import random
from collections.abc import Iterator
from typing import Protocol

import numpy
import torch


class Generator(Protocol):
    def state(self) -> bytes: ...
    def set_state(self, state: bytes) -> None: ...
    def seed(self, seed: int) -> None: ...


class _Torch:
    """Its state has the same bytes as in C++."""

    def __init__(self, generator: torch.Generator) -> None:
        self._generator = generator

    def state(self) -> bytes:
        return bytes(self._generator.get_state().numpy())

    def set_state(self, state: bytes) -> None:
        self._generator.set_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))

    def seed(self, seed: int) -> None:
        self._generator.manual_seed(seed)


class _NumPy:
    def state(self) -> bytes:
        return json.dumps(numpy.random.get_state(legacy=False), default=numpy.ndarray.tolist).encode()

    def set_state(self, state: bytes) -> None:
        numpy.random.set_state(json.loads(state))

    def seed(self, seed: int) -> None:
        numpy.random.seed(divmod(seed, 2**32))


class _Python:
    def state(self) -> bytes:
        return json.dumps(random.getstate()).encode()

    def set_state(self, state: bytes) -> None:
        version, words, next_gaussian = json.loads(state)
        random.setstate((version, tuple(words), next_gaussian))

    def seed(self, seed: int) -> None:
        random.seed(seed)


def default_generators(gpus: set[int]) -> dict[str, Generator]:
    """By the names of their values in a checkpoint. `gpus` are those that hold tracked tensors."""
    generators: dict[str, Generator] = {
        "cairn/random/cpu": _Torch(torch.default_generator),
        "cairn/random/numpy": _NumPy(),
        "cairn/random/python": _Python(),
    }
    # A model that is offloaded to the CPU computes on a GPU all the same.
    if not gpus and torch.cuda.is_initialized():
        gpus = {torch.cuda.current_device()}
    # They are numbered within the rank, since it may be given other GPUs next time.
    for number, gpu in enumerate(sorted(gpus)):
        generators[f"cairn/random/cuda.{number}"] = _Torch(torch.cuda.default_generators[gpu])
    return generators


@contextlib.contextmanager
def unchanged_random_state() -> Iterator[None]:
    """Puts the default generators back afterwards to where they were."""
    states = [(generator, generator.state()) for generator in default_generators(set()).values()]
    try:
        yield
    finally:
        for generator, state in states:
            generator.set_state(state)
