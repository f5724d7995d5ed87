"""A quick look at a model and its optimizers, which spares a save their description if only their values have changed.

It runs while training waits, so it leaves its loops over tensors to `map`.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from cairn._core import Describer
from cairn._optimizer_state import has_own_state_dict
from cairn._optimizers import Optimizers
from cairn._sharding import is_dtensor
from cairn._tensors import PLAIN_TYPES

_SHAPE, _DTYPE = attrgetter("shape"), attrgetter("dtype")
_SHARDING = attrgetter("_spec.mesh", "_spec.placements", "_spec.tensor_meta")
_STATE_DICT_METHODS = ("state_dict", "_save_to_state_dict", "get_extra_state")


class Outline(NamedTuple):
    """Each list has an entry for each tensor."""

    unchanged: bool
    tensors: list[Tensor]
    addresses: list[int]
    gpus: list[int]
    """-1 for host memory."""
    storages: list[Any]
    """These keep the memory alive, even if a tensor is given other memory."""


class Outliner:
    """Between its calls, it holds on to no tensor."""

    def __init__(self, modules: Sequence[nn.Module], optimizers: Optimizers | None) -> None:
        self._modules, self._optimizers = modules, optimizers
        self._signature: list[Any] = []
        self._has_plain_modules = False
        self._places = _Places([], [], [])

    def __call__(self, describer: Describer) -> Outline | None:
        """Stores the values. None for state that has to be described at each save."""
        try:
            outline = self._outline()
        except (AttributeError, KeyError, TypeError, RuntimeError):
            # Some module or tensor is of an unusual kind. The description stores it, or says why it cannot.
            return None
        if outline is not None and self._optimizers is not None:
            self._optimizers.store_settings(describer)
        return outline

    def _outline(self) -> Outline | None:
        signature: list[Any] = []
        modules, tensors = _walk(self._modules, signature)
        signature.append(list(map(attrgetter("requires_grad"), tensors)))
        references: list[Tensor] = []
        for part in self._optimizers.parts if self._optimizers is not None else ():
            if has_own_state_dict(part.inner):
                return None
            for optimizer in (part.outer, part.inner):
                for group in optimizer.param_groups:
                    signature.append((len(group["params"]), bool(group.get("capturable"))))
                    references += group["params"]
            references += part.inner.state
            signature.append(list(map(tuple, part.inner.state.values())))
            for state in part.inner.state.values():
                tensors += state.values()

        types = list(map(type, tensors))
        plain = tensors
        if not PLAIN_TYPES.issuperset(types):
            plain = _local_parts(tensors, types, signature)
        if not PLAIN_TYPES.issuperset(map(type, plain)) or not all(map(Tensor.is_contiguous, plain)):
            return None
        ids, addresses = list(map(id, tensors + references)), list(map(Tensor.data_ptr, plain))
        places = self._places
        if (ids, addresses) != (places.ids, places.addresses):
            places = self._places = _Places(ids, addresses, plain)
        signature += (types, list(map(_SHAPE, plain)), list(map(_DTYPE, plain)), places.pattern, places.gpus)

        unchanged = signature == self._signature
        if not unchanged:
            self._has_plain_modules = all(map(_has_plain_state_dict, modules))
            self._signature = signature
        if not self._has_plain_modules or not places.are_direct:
            return None
        return Outline(unchanged, tensors, addresses, places.gpus, list(map(Tensor.untyped_storage, plain)))


class _Places:
    """What stays as it is for as long as the same tensors lie at the same addresses."""

    def __init__(self, ids: list[int], addresses: list[int], plain: list[Tensor]) -> None:
        self.ids, self.addresses = ids, addresses
        self.gpus = list(map(Tensor.get_device, plain))
        self.are_direct = all(map(_is_direct, plain))
        self.pattern = _firsts(ids), _firsts(addresses)
        """Which of them are the same. That is all that a description depends on, so a tensor may be replaced."""


def _walk(roots: Sequence[nn.Module], signature: list[Any]) -> tuple[list[nn.Module], list[Tensor]]:
    """All modules, and the parameters and buffers that they store."""
    modules: list[Any] = list(roots)
    tensors: list[Any] = []
    for module in modules:
        if module is None:
            signature.append(type(None))
            continue
        own = module.__dict__
        children, parameters, buffers = own["_modules"], own["_parameters"], own["_buffers"]
        if buffers:
            buffers = {name: one for name, one in buffers.items() if name not in own["_non_persistent_buffers_set"]}
        # One flat list gives the garbage collector the least to do. None keeps the lists of names apart.
        signature += (type(module), own.get("max_norm") is None, "state_dict" in own, *own["_state_dict_hooks"])
        signature += (*own["_state_dict_pre_hooks"], None, *children, None, *parameters, None, *buffers)
        modules += children.values()
        tensors += parameters.values()
        tensors += buffers.values()
    signature.append([tensor is None for tensor in tensors])
    return [module for module in modules if module is not None], [one for one in tensors if one is not None]


def _local_parts(tensors: list[Tensor], types: list[type], signature: list[Any]) -> list[Tensor]:
    examples = dict(zip(types, tensors, strict=True))
    sharded_types = {kind for kind, example in examples.items() if is_dtensor(example)}
    every: list[Any] = tensors
    signature.append([_SHARDING(tensor) for tensor in every if type(tensor) in sharded_types])
    return [tensor._local_tensor if type(tensor) in sharded_types else tensor for tensor in every]


def _firsts(numbers: list[int]) -> list[int]:
    """For each, the position of the first that is equal to it."""
    positions: dict[int, int] = {}
    return list(map(positions.setdefault, numbers, range(len(numbers))))


def _has_plain_state_dict(module: nn.Module) -> bool:
    """The hooks of FSDP2 and of activation checkpointing only put shards back and rename keys."""
    hooks = *module._state_dict_hooks.values(), *module._state_dict_pre_hooks.values()
    return all(getattr(hook, "__module__", "").startswith("torch.distributed.") for hook in hooks) and all(
        name not in module.__dict__ and getattr(type(module), name) is getattr(nn.Module, name)
        for name in _STATE_DICT_METHODS
    )


def _is_direct(tensor: Tensor) -> bool:
    """Whether the core can read its memory, and its count of writes."""
    is_within_reach = tensor.is_cpu or (tensor.is_cuda and torch.version.hip is None)
    return bool(is_within_reach and not (tensor.is_conj() or tensor.is_neg() or tensor.is_inference()))
