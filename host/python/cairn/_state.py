"""Saves and restores one nested value, such as an object's `state_dict()`."""

from collections.abc import Callable
from typing import Any

import torch

from cairn import _nested
from cairn._core import Describer
from cairn._errors import MismatchError
from cairn._sharding import is_dtensor
from cairn._tensors import LocalTensor, dtype_named


def check_storable(value: object, title: str) -> None:
    _nested.encode(value, title, lambda name, tensor: LocalTensor(tensor, name))


def describe_state(
    describer: Describer,
    name: str,
    value: object,
    restore: Callable[[Any], object],
    *,
    title: str,
    prefix: str = "",
    replicated: bool = False,
) -> None:
    """Stores `value` as this rank's value `name`, and its tensors under names that start with `prefix`.

    A load ends by calling `restore` with what was stored. Its tensors are new ones, on the devices and meshes of those
    that `value` has in the same places. They are per rank, unless they are DTensors or `replicated` is set.
    """
    if describer.weights_only:
        return

    def add(key: str, tensor: torch.Tensor) -> None:
        describer.add_tensor(key, LocalTensor(tensor, key, per_rank=not replicated, resizable=not replicated))

    if not describer.loading:
        describer.store(name, _nested.encode(value, title, add, prefix), per_rank=True)
        return

    text = describer.stored_value(name, per_rank=True)
    if not isinstance(text, str):
        describer.add_problem(f"{title} is missing")
        return
    present: dict[str, torch.Tensor] = {}
    _nested.encode(value, title, present.__setitem__, prefix)
    created: dict[str, torch.Tensor] = {}

    def create(key: str, device: str) -> torch.Tensor:
        like = present.get(key)
        stored = describer.stored_tensor(key, per_rank=not replicated and not is_dtensor(like))
        if stored is None:
            raise MismatchError(f"its tensor {key} is missing")
        created[key] = _empty(key, dtype_named(stored[0]), stored[1], like, device)
        return created[key]

    try:
        stored_value = _nested.decode(text, create)
    except MismatchError as error:
        describer.add_problem(f"{title} cannot be restored: {error}")
        return
    for key, tensor in created.items():
        add(key, tensor)
    describer.decline_tensors(prefix)
    describer.on_loaded(lambda: restore(stored_value))


def _empty(key: str, dtype: torch.dtype, shape: list[int], like: torch.Tensor | None, device: str) -> torch.Tensor:
    if like is not None and is_dtensor(like):
        if list(like.shape) != shape:
            raise MismatchError(f"its tensor {key} has the shape {list(like.shape)}, but is stored as {shape}")
        return torch.empty_like(like.detach(), dtype=dtype)
    if like is not None:
        return torch.empty(shape, dtype=dtype, device=like.device)
    accelerator = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    return torch.empty(shape, dtype=dtype, device=device if accelerator and accelerator.type == device else "cpu")
