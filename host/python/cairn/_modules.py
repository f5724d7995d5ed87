"""Tracks a model's parameters and buffers, under the names that they have without any wrapper."""

import collections
import functools
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn

from cairn._core import Describer
from cairn._errors import UsageError
from cairn._state import describe_state
from cairn._tensors import LocalTensor, dtype_named

# What torch.compile and activation checkpointing put into names.
_WRAPPER_NAMES = ("_orig_mod", "_checkpoint_wrapped_module")
# These keep the model as `module`, which is also a name that a model may use itself.
_WRAPPER_TYPES = (nn.parallel.DistributedDataParallel, nn.DataParallel, torch.optim.swa_utils.AveragedModel)


def unwrapped(module: nn.Module) -> nn.Module:
    """The model within DDP, torch.compile and the like."""
    for name in (*_WRAPPER_NAMES, "module"):
        if name in module._modules and (name != "module" or isinstance(module, _WRAPPER_TYPES)):
            return unwrapped(module._modules[name])
    return module


@dataclass
class _Contents:
    """One module's state, as it is at this moment."""

    tensors: dict[str, torch.Tensor] = field(default_factory=dict)
    parameters: set[int] = field(default_factory=set)
    """The ids of the tensors that are parameters."""
    changed_in_forward: list[torch.Tensor] = field(default_factory=list)
    extras: dict[str, Any] = field(default_factory=dict)
    """What `state_dict` has besides parameters and buffers."""
    unset_buffers: dict[str, tuple[nn.Module, str]] = field(default_factory=dict)
    """Those that are None, each with its module and its name there."""
    extra_keys: dict[str, str] = field(default_factory=dict)
    """Their keys in `state_dict`."""


class Model:
    """A module, or the several that are a rank's pipeline stages."""

    def __init__(self, modules: Sequence[nn.Module], name: str) -> None:
        self.modules, self._name = modules, name
        fsdp = sys.modules.get("torch.distributed.fsdp")
        if fsdp and any(isinstance(part, fsdp.FullyShardedDataParallel) for one in modules for part in one.modules()):
            raise UsageError(
                f"'{name}' is wrapped in FullyShardedDataParallel, whose flat parameters Cairn cannot name. "
                "Shard it with torch.distributed.fsdp.fully_shard instead."
            )

    def parameters(self) -> Iterator[tuple[str, torch.Tensor]]:
        for module in self.modules:
            contents = _contents_of(module)
            yield from ((name, one) for name, one in contents.tensors.items() if id(one) in contents.parameters)

    def describe(self, describer: Describer) -> None:
        every = [_contents_of(module) for module in self.modules]
        # A resume gives a buffer its stored shape, as an observer's or a queue's needs. Weights must fit as they are.
        resizable = not describer.weights_only
        entries = []
        restored: list[dict[str, Any]] = [{} for _ in every]
        for contents, to_restore in zip(every, restored, strict=True):
            _add_derived_tensors(describer, contents, to_restore)
            if describer.loading and not describer.weights_only:
                _create_unset_buffers(describer, contents)
            for name, tensor in contents.tensors.items():
                is_buffer = id(tensor) not in contents.parameters
                local = LocalTensor(
                    tensor, f"{self._name}/{name}", per_rank=is_buffer, resizable=is_buffer and resizable
                )
                entries.append((name, local, not is_buffer, not is_buffer and not tensor.requires_grad))
        if len(every) > 1:
            self._require_distinct([entry[0] for entry in entries])
        describer.add_module(entries)
        for contents in every:
            for parameter in contents.changed_in_forward:
                describer.note_change_in_forward(parameter)
        for module, contents, to_restore in zip(self.modules, every, restored, strict=True):
            for name, value in contents.extras.items():
                describe_state(
                    describer,
                    f"cairn.extra/{name}",
                    value,
                    functools.partial(to_restore.__setitem__, contents.extra_keys[name]),
                    title=f"{self._name}/{name}",
                    prefix=f"cairn.extra.{name}.",
                    movable=True,
                )
            if describer.loading:
                describer.on_loaded(functools.partial(_load_extras, module, to_restore))

    def _require_distinct(self, names: list[str]) -> None:
        for name, count in collections.Counter(names).most_common(1):
            if count > 1:
                raise UsageError(
                    f"several modules of '{self._name}' have a tensor named {name}. Give pipeline stages the names "
                    "that they have in the whole model. Put other modules into an nn.ModuleDict."
                )


def _add_derived_tensors(describer: Describer, contents: _Contents, to_restore: dict[str, Any]) -> None:
    """A tensor that only `state_dict` has, such as a quantized layer's scales, counts as a buffer and is exported."""
    for name, value in list(contents.extras.items()):
        if isinstance(value, torch.Tensor) and not name.endswith("_extra_state"):
            del contents.extras[name]
            if describer.loading:
                value = to_restore[contents.extra_keys[name]] = value.detach().clone()
            contents.tensors[name] = value


def _create_unset_buffers(describer: Describer, contents: _Contents) -> None:
    device = next((tensor.device for tensor in contents.tensors.values()), "cpu")
    for name, (module, leaf) in contents.unset_buffers.items():
        if stored := describer.stored_tensor(name, per_rank=True):
            buffer = contents.tensors[name] = torch.empty(stored[1], dtype=dtype_named(stored[0]), device=device)
            describer.on_loaded(functools.partial(setattr, module, leaf, buffer))


def _load_extras(module: nn.Module, restored: dict[str, Any]) -> None:
    if restored:
        state = module.state_dict()
        state.update(restored)
        module.load_state_dict(state, strict=False)


def _contents_of(module: nn.Module) -> _Contents:
    # This comes first, since it also has FSDP2 put its shards back in place of any gathered parameters.
    state = module.state_dict(keep_vars=True)
    contents = _Contents()
    parameters: dict[str, torch.Tensor] = {}
    buffers: set[int] = set()
    unset: dict[str, tuple[nn.Module, str]] = {}
    wrappers: list[str] = []
    for path, part in module.named_modules(remove_duplicate=False):
        prefix = f"{path}." if path else ""
        parameters.update((prefix + name, one) for name, one in part._parameters.items() if one is not None)
        for name, one in part._buffers.items():
            if one is not None:
                buffers.add(id(one))
            elif name not in part._non_persistent_buffers_set:
                unset[prefix + name] = part, name
        if isinstance(part, _WRAPPER_TYPES):
            wrappers.append(_without_wrapper_names(prefix))
        # With max_norm, the forward pass rescales the rows that it looks up.
        elif isinstance(part, nn.Embedding | nn.EmbeddingBag) and part.max_norm is not None:
            contents.changed_in_forward.append(part.weight)
    for name, (part, leaf) in unset.items():
        contents.unset_buffers[_plain_name(name, wrappers)] = part, leaf
    contents.parameters = {id(one) for one in parameters.values()}

    for key, value in state.items():
        name = _plain_name(key, wrappers)
        if id(value) in contents.parameters or id(value) in buffers:
            contents.tensors[name] = value
        else:
            contents.extras[name], contents.extra_keys[name] = value, key
    # A hook may have left a parameter out of state_dict(), or have put a copy in its place.
    unlisted = contents.parameters.difference(map(id, contents.tensors.values()))
    for key, parameter in parameters.items() if unlisted else ():
        if id(parameter) in unlisted:
            name = _plain_name(key, wrappers)
            contents.tensors[name] = parameter
            contents.extras.pop(name, None)
    return contents


def _without_wrapper_names(key: str) -> str:
    for name in _WRAPPER_NAMES:
        if name in key:
            key = ".".join(part for part in key.split(".") if part != name)
    return key


def _plain_name(key: str, wrappers: list[str]) -> str:
    """`wrappers` are the prefixes of the modules that have one of the wrapper types, outermost first."""
    key = _without_wrapper_names(key)
    for prefix in reversed(wrappers):
        if key.startswith(prefix + "module."):
            key = prefix + key.removeprefix(prefix + "module.")
    return key
