"""What the adapters need to know of a data loader, and of the random numbers that it draws."""

import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy
import torch

RandomState = dict[str, Any]


class LoaderGenerators:
    """The generators that loaders may draw from: the default ones of the CPU, and their own and their samplers'."""

    def __init__(self, loaders: Sequence[Any] = ()) -> None:
        self._own = {
            path: part.generator
            for index, loader in enumerate(loaders)
            for path, part in _parts(loader, str(index))
            if isinstance(getattr(part, "generator", None), torch.Generator)
        }

    def state(self) -> RandomState:
        """It is taken for every batch, and so converts nothing."""
        return {
            "torch": torch.get_rng_state(),
            "numpy": numpy.random.get_state(legacy=False),
            "python": random.getstate(),
            "own": {path: generator.get_state() for path, generator in self._own.items()},
        }

    def set_state(self, state: RandomState) -> None:
        torch.set_rng_state(state["torch"])
        numpy.random.set_state(state["numpy"])
        random.setstate(state["python"])
        for path in self._own.keys() & state["own"].keys():
            self._own[path].set_state(state["own"][path])


def keeps_position(loader: Any) -> bool:
    """Whether the loader's `state_dict` is enough to go on in the middle of an epoch."""
    # Accelerate's loaders have these methods whatever they wrap, and they read ahead.
    if hasattr(loader, "base_dataloader") or not _is_stateful(loader):
        return False
    # One of PyTorch's own random samplers would shuffle anew.
    return not any(
        hasattr(part, "generator") and not _is_stateful(part) and not type(part).__module__.startswith("torchdata.")
        for _, part in _parts(loader, "")
    )


def batch_size_of(loader: Any) -> int:
    """It is 1 for a loader that does not say."""
    sizes = (getattr(part, "batch_size", None) for _, part in _parts(loader, ""))
    return next(filter(None, sizes), 1)


def has_persistent_workers(loader: Any) -> bool:
    return bool(getattr(loader, "persistent_workers", False))


def start_persistent_workers(loaders: Sequence[Any]) -> None:
    """Such a loader draws a seed for its first pass alone, which the run before the resume has made already."""
    for loader in filter(has_persistent_workers, loaders):
        iter(getattr(loader, "base_dataloader", loader))


def _is_stateful(candidate: object) -> bool:
    return hasattr(candidate, "state_dict") and hasattr(candidate, "load_state_dict")


def _parts(part: Any, path: str) -> Iterator[tuple[str, Any]]:
    """A loader and its samplers, however they are nested."""
    yield path, part
    for name in ("sampler", "batch_sampler"):
        if (inner := getattr(part, name, None)) is not None:
            yield from _parts(inner, f"{path}.{name}")
