"""Saves and restores a nested value, such as an object's `state_dict()`."""

import collections
import functools
from collections.abc import Callable
from typing import Any

import torch

from cairn import _nested
from cairn._core import Describer
from cairn._errors import MismatchError, UsageError
from cairn._log import logger
from cairn._sharding import is_dtensor
from cairn._tensors import LocalTensor, dtype_named, empty_in_order


class Stateful:
    """An object with `state_dict` and `load_state_dict`."""

    def __init__(self, source: Any, name: str, replicated: bool) -> None:
        self.source, self._replicated = source, replicated
        self._title = f"the state of '{name}'"
        _nested.encode(self.state(), self._title, lambda name, tensor: LocalTensor(tensor, name))

    def state(self) -> Any:
        return self.source.state_dict()

    def restore(self, state: Any) -> None:
        self.source.load_state_dict(state)

    def _may_differ_between_ranks(self) -> bool:
        return not self._replicated and not isinstance(self.source, torch.optim.lr_scheduler.LRScheduler)

    def describe(self, describer: Describer) -> None:
        # An adapter's state has the position of its framework's loop, which it cannot take from any other file.
        if describer.is_foreign and (argument := getattr(self.source, "cairn_resume_argument", None)):
            raise UsageError(
                f"resume.from names a checkpoint that Cairn did not write. Remove that key, and give it as {argument} "
                'instead. To start from its weights alone, set resume.mode = "weights".'
            )
        if describer.is_foreign and describer.rank == 1 and self._may_differ_between_ranks():
            message = "another program's checkpoint has one copy of %s, so every rank gets that one"
            describer.on_loaded(functools.partial(logger.warning, message, self._title))
        if not describer.weights_only:
            describe_state(
                describer, "state", self.state(), self.restore, title=self._title, replicated=self._replicated
            )


def describe_state(
    describer: Describer,
    name: str,
    value: object,
    restore: Callable[[Any], object],
    *,
    title: str,
    prefix: str = "",
    replicated: bool = False,
    movable: bool = False,
) -> None:
    """Stores `value` as this rank's value `name`, and its tensors under names that start with `prefix`.

    A load ends by calling `restore` with what was stored. Its tensors are new ones, on the devices and meshes of those
    that `value` has in the same places. They are per rank, unless they are DTensors or `replicated` is set. A
    `movable` value is in the manifest too, for a rank that has taken over its owner from another.
    """
    if describer.weights_only:
        return

    def add(key: str, tensor: torch.Tensor) -> None:
        describer.add_tensor(key, LocalTensor(tensor, key, per_rank=not replicated, resizable=not replicated))

    if not describer.loading:
        encoded = _nested.encode(value, title, add, prefix)
        describer.store(name, encoded, per_rank=True)
        if movable:
            describer.store(name, encoded, per_rank=False)
        return

    text = describer.stored_value(name, per_rank=True)
    if text is None and movable:
        text = describer.stored_value(name, per_rank=False)
    if not isinstance(text, str):
        describer.add_problem(f"{title} is missing")
        return
    present: dict[str, torch.Tensor] = {}
    _nested.encode(value, title, present.__setitem__, prefix)
    created: dict[str, torch.Tensor] = {}

    def create(key: str, node: dict[str, Any]) -> torch.Tensor:
        like = present.get(key)
        stored = describer.stored_tensor(key, per_rank=not replicated and not is_dtensor(like))
        if stored is None:
            raise MismatchError(f"its tensor {key} is missing")
        created[key] = _empty(key, dtype_named(stored[0]), stored[1], like, node)
        return created[key]

    try:
        stored_value = _nested.decode(text, create)
    except MismatchError as error:
        describer.add_problem(f"{title} cannot be restored: {error}")
        return
    if describer.is_foreign:
        stored_value = _with_keys_of(value, stored_value)
    for key, tensor in created.items():
        add(key, tensor)
    describer.decline_tensors(prefix)
    describer.on_loaded(lambda: restore(stored_value))


def _with_keys_of(present: Any, stored: Any) -> Any:
    """DCP turns keys into text, and a dict of any kind into a plain one. That would lose MultiStepLR's milestones."""
    if isinstance(present, list) and isinstance(stored, list):
        return [*map(_with_keys_of, present, stored), *stored[len(present) :]]
    if not isinstance(present, dict) or type(stored) is not dict:
        return stored
    has_integers = bool(present) and all(type(key) is int for key in present)
    keys = {str(key): key for key in present}
    restored: dict[Any, Any] = collections.Counter() if isinstance(present, collections.Counter) else {}
    for text, item in stored.items():
        key = int(text) if has_integers and isinstance(text, str) and text.isdecimal() else keys.get(text, text)
        restored[key] = _with_keys_of(present.get(key), item)
    return restored


def _empty(key: str, dtype: torch.dtype, shape: list[int], like: Any, node: dict[str, Any]) -> torch.Tensor:
    if is_dtensor(like):
        if list(like.shape) != shape:
            raise MismatchError(f"its tensor {key} has the shape {list(like.shape)}, but is stored as {shape}")
        return torch.empty_like(like.detach(), dtype=dtype)
    if like is None and "distributed" in node:
        raise MismatchError(f"nothing says how to shard its tensor {key}, so create that before resume()")
    device = like.device if like is not None else _device_of_kind(node["device"])
    if "order" in node:
        return empty_in_order(shape, node["order"], dtype, device)
    return torch.empty(shape, dtype=dtype, device=device)


def _device_of_kind(kind: str) -> torch.device:
    """The CPU stands in for a kind of device that this machine lacks."""
    accelerator = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    return torch.device(kind if accelerator is not None and accelerator.type == kind else "cpu")
