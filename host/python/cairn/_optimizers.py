"""Tracks an optimizer, by the names of its parameters."""

import sys
from typing import Any

import torch

from cairn._core import Describer
from cairn._errors import UsageError
from cairn._hyperparameters import Hyperparameters
from cairn._optimizer_state import ParameterStates, read_state, write_state
from cairn._slots import Slots
from cairn._state import describe_state

_ADAM_FAMILY = {"Adam", "AdamW"}


def can_be_tracked_by_name(candidate: object) -> bool:
    """Some wrappers derive from Optimizer without initializing it, and so can have no hook."""
    optimizer = _unwrapped(candidate)
    return isinstance(optimizer, torch.optim.Optimizer) and hasattr(optimizer, "_optimizer_step_pre_hooks")


def _unwrapped(optimizer: Any) -> Any:
    """The optimizer within Accelerate's or Lightning's wrapper."""
    inner = getattr(optimizer, "optimizer", None)
    is_wrapper = type(optimizer).__module__.startswith(("accelerate.", "lightning.", "pytorch_lightning."))
    if inner is not None and (is_wrapper or type(optimizer).__name__.startswith(("Lightning", "Fabric"))):
        return _unwrapped(inner)
    return optimizer


def _is_zero(optimizer: object) -> bool:
    module = sys.modules.get("torch.distributed.optim")
    return module is not None and isinstance(optimizer, module.ZeroRedundancyOptimizer)


class Optimizer:
    def __init__(self, optimizer: Any, model: str, number: int) -> None:
        self._rest_name = f"cairn.rest_{number}" if number else "cairn.rest"
        self.outer = _unwrapped(optimizer)
        """The one whose `step` the program calls, and whose groups list every parameter."""
        if not can_be_tracked_by_name(self.outer):
            raise UsageError(
                f"the optimizer of '{model}' is a {type(optimizer).__name__}, and not a torch.optim.Optimizer that has "
                "been initialized. Give the one within it, or track it by itself for its state_dict()."
            )
        if _is_zero(self.outer) and not can_be_tracked_by_name(getattr(self.outer, "optim", None)):
            raise UsageError(f"the optimizer of '{model}' hides its state. Set overlap_with_ddp=False.")
        self.inner = self.outer.optim if _is_zero(self.outer) else self.outer
        """The one that has the state."""
        self._title = f"the optimizer of '{model}'"
        stock = [kind for kind in type(self.inner).__mro__[:-2] if kind.__module__.startswith("torch.optim.")]
        self.kind: str = (stock[0] if stock else type(self.inner)).__name__
        self.is_stock: bool = type(self.inner).step.__module__.startswith("torch.optim.")
        """Whether its update is one of PyTorch's own."""
        self._hyperparameters = Hyperparameters(self.outer, self.inner, self._title)
        self._names: list[list[str]] = []

    def store_settings(self, describer: Describer) -> None:
        """For a save whose groups have the parameters that they had when they were last described for one."""
        self._hyperparameters.describe(describer, self._names)

    def states(self) -> ParameterStates:
        return read_state(self.inner)[0]

    def describe(self, describer: Describer) -> None:
        groups = self.outer.param_groups
        names = [[describer.note_update(parameter) for parameter in group["params"]] for group in groups]
        if describer.weights_only:
            return
        if not describer.loading:
            self._names = [sorted(group_names) for group_names in names]
        # To replay a CUDA graph with the update in it calls no hook, so such tensors cannot be copied during a step.
        for parameter in (parameter for group in groups if group.get("capturable") for parameter in group["params"]):
            describer.note_change_in_forward(parameter)
        self._hyperparameters.describe(describer, names)
        states, rest = read_state(self.inner)
        # Under ZeRO, a rank has the state of only some parameters.
        owned = {id(parameter) for group in self.inner.param_groups for parameter in group["params"]}
        slots = Slots(describer, self.is_stock)
        for group, group_names in zip(groups, names, strict=True):
            for parameter, name in zip(group["params"], group_names, strict=True):
                if id(parameter) not in owned:
                    continue
                if not describer.loading:
                    slots.save(parameter, name, states.get(parameter, {}))
                elif (state := slots.prepare(parameter, name, states.get(parameter, {}), group)) is not None:
                    states[parameter] = state

        if rest or (describer.loading and describer.stored_value(self._rest_name, per_rank=True) is not None):
            name = self._rest_name
            describe_state(describer, name, rest, rest.update, title=self._title, prefix=f"{name}.")
        if describer.loading:
            describer.on_loaded(slots.finish)
            describer.on_loaded(lambda: write_state(self.inner, states, rest))


class Optimizers:
    """A model's optimizer, or several that share out its parameters, as one for each pipeline stage."""

    def __init__(self, optimizers: list[Any], model: str) -> None:
        self.parts = [Optimizer(optimizer, model, number) for number, optimizer in enumerate(optimizers)]
        self._model = model
        self._kind = self.parts[0].kind
        if any(part.kind != self._kind for part in self.parts):
            raise UsageError(f"the optimizers of '{model}' are of several kinds. Track each with track_optimizer().")

    def describe(self, describer: Describer) -> None:
        describer.note_optimizer(self._kind)
        stored = self._stored_kind(describer)
        if stored == self._kind or {stored, self._kind} <= _ADAM_FAMILY:
            for part in self.parts:
                part.describe(describer)
        elif stored is not None:
            describer.add_problem(f"the optimizer of {self._model} is {self._kind}, but is stored as {stored}")

    def store_settings(self, describer: Describer) -> None:
        describer.note_optimizer(self._kind)
        for part in self.parts:
            part.store_settings(describer)

    def _stored_kind(self, describer: Describer) -> object:
        if not describer.loading or describer.weights_only:
            return self._kind
        stored = describer.stored_value("cairn.optimizer", per_rank=False)
        if stored != "custom":
            return stored
        # C++ does not say what a custom optimizer is. The one in Cairn's trainer counts its updates.
        return self._kind if describer.stored_value("updates", per_rank=False) is None else "AdamW"
