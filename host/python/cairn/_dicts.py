"""Restores a tracked dict as its program would have changed it.

The program may have other references to what is in the dict. What it has changed in place is thus filled in place. What
it has replaced is replaced, since the first value may belong to something else, such as the model.
"""

import weakref
from collections.abc import Iterator
from typing import Any

import numpy
import torch


class Originals:
    """What a dict held when it was tracked. It keeps none of that alive."""

    def __init__(self, source: dict[Any, Any]) -> None:
        self._source = source
        self._ids = {path: id(value) for path, value in _mutable_parts(source, "")}
        # A new tensor often gets the id of one that has just been freed.
        self._arrays = {path: weakref.ref(value) for path, value in _mutable_parts(source, "") if _is_array(value)}

    def kept(self) -> list[str]:
        """The paths that still lead to the same objects."""
        return [
            path
            for path, value in _mutable_parts(self._source, "")
            if self._ids.get(path) == id(value) and (path not in self._arrays or self._arrays[path]() is value)
        ]


def refill(present: Any, stored: Any, kept: set[str], path: str = "") -> Any:
    """Gives `present` with the contents of `stored` if its path is kept and it can take them, and else `stored`."""
    if path not in kept or type(present) is not type(stored):
        return stored
    if isinstance(present, dict):
        items = [(key, refill(present.get(key), item, kept, f"{path}[{key!r}]")) for key, item in stored.items()]
        present.clear()
        for key, item in items:
            present[key] = item
    elif type(present) in (list, tuple):
        pairs = enumerate(zip(present, stored, strict=False))
        filled = [refill(old, new, kept, f"{path}[{index}]") for index, (old, new) in pairs] + [*stored[len(present) :]]
        if isinstance(present, tuple):
            return tuple(filled)
        present[:] = filled
    elif not _is_array(present) or (present.shape, present.dtype) != (stored.shape, stored.dtype):
        return stored
    elif isinstance(present, torch.Tensor) and 0 not in present.stride():
        with torch.inference_mode(present.is_inference()):
            present.detach().copy_(stored.detach())
    elif isinstance(present, numpy.ndarray) and present.flags.writeable:
        numpy.copyto(present, stored)
    else:
        return stored
    return present


def _is_array(value: object) -> bool:
    return isinstance(value, torch.Tensor | numpy.ndarray)


def _mutable_parts(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list | tuple):
        yield path, value
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(item, dict | list | tuple) or _is_array(item):
                yield from _mutable_parts(item, f"{path}[{key!r}]")
    elif _is_array(value):
        yield path, value
