"""Restores a tracked dict as its program would have changed it.

The program may have other references to what is in the dict. What it has changed in place is thus filled in place. What
it has replaced is replaced, since the first value may belong to something else, such as the model.
"""

import json
import weakref
from collections.abc import Iterator
from typing import Any

import numpy
import torch

from cairn._core import Describer
from cairn._state import Stateful


class Dict(Stateful):
    def __init__(self, source: Any, name: str, replicated: bool) -> None:
        super().__init__(source, name, replicated)
        self._first_keys = [repr(key) for key in source]
        self._ids = {path: id(value) for path, value in _mutable_parts(source, "")}
        # A new tensor often gets the id of one that has just been freed.
        self._arrays = {path: weakref.ref(value) for path, value in _mutable_parts(source, "") if _is_array(value)}
        self._stored_history: dict[str, list[str]] = {}

    def state(self) -> Any:
        return self.source

    def restore(self, state: Any) -> None:
        # A key that the saving program never had is new. One that it had deleted stays deleted.
        known = set(self._stored_history["first_keys"])
        new = {key: value for key, value in self.source.items() if key not in state and repr(key) not in known}
        _refill(self.source, state, set(self._stored_history["kept"]))
        self.source.update(new)

    def describe(self, describer: Describer) -> None:
        super().describe(describer)
        describer.store("history", json.dumps({"first_keys": self._first_keys, "kept": self._kept()}), per_rank=True)
        if describer.loading:
            stored = describer.stored_value("history", per_rank=True)
            self._stored_history = json.loads(stored) if isinstance(stored, str) else {"first_keys": [], "kept": [""]}

    def _kept(self) -> list[str]:
        """The paths that still lead to the objects that they led to at first."""
        return [
            path
            for path, value in _mutable_parts(self.source, "")
            if self._ids.get(path) == id(value) and (path not in self._arrays or self._arrays[path]() is value)
        ]


def _refill(present: Any, stored: Any, kept: set[str], path: str = "") -> Any:
    """Gives `present` with the contents of `stored` if its path is kept and it can take them, and else `stored`."""
    if path not in kept or type(present) is not type(stored):
        return stored
    if isinstance(present, dict):
        items = [(key, _refill(present.get(key), item, kept, f"{path}[{key!r}]")) for key, item in stored.items()]
        present.clear()
        for key, item in items:
            present[key] = item
    elif type(present) in (list, tuple):
        pairs = enumerate(zip(present, stored, strict=False))
        filled = [_refill(old, new, kept, f"{path}[{index}]") for index, (old, new) in pairs] + [
            *stored[len(present) :]
        ]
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
