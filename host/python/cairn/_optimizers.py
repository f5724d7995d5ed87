"""Tracks an optimizer, by the names of its parameters."""

import sys
from typing import Any

import torch

from cairn._core import Describer
from cairn._errors import UsageError
from cairn._hyperparameters import Hyperparameters
from cairn._slots import Slots
from cairn._state import describe_state

_ADAM_FAMILY = {"Adam", "AdamW"}


def is_optimizer(candidate: object) -> bool:
    return isinstance(candidate, torch.optim.Optimizer)


def _unwrapped(optimizer: Any) -> Any:
    """The optimizer within Accelerate's or Lightning's wrapper, or within another that shares its state."""
    inner = getattr(optimizer, "optimizer", None)
    is_wrapper = type(optimizer).__module__.startswith(("accelerate.", "lightning.", "pytorch_lightning."))
    if inner is not None and (is_wrapper or type(optimizer).__name__.startswith(("Lightning", "Fabric"))):
        return _unwrapped(inner)
    return optimizer


def _is_zero(optimizer: object) -> bool:
    module = sys.modules.get("torch.distributed.optim")
    return module is not None and isinstance(optimizer, module.ZeroRedundancyOptimizer)


class Optimizer:
    def __init__(self, optimizer: Any, model: str) -> None:
        self.outer = _unwrapped(optimizer)
        """The one whose `step` the program calls, and whose groups list every parameter."""
        if not is_optimizer(self.outer) or not hasattr(self.outer, "_optimizer_step_pre_hooks"):
            raise UsageError(
                f"the optimizer of '{model}' is a {type(optimizer).__name__}, and not a torch.optim.Optimizer that has "
                "been initialized. Give the one within it, or track it by itself for its state_dict()."
            )
        if _is_zero(self.outer) and not is_optimizer(getattr(self.outer, "optim", None)):
            raise UsageError(f"the optimizer of '{model}' hides its state. Set overlap_with_ddp=False.")
        self._inner = self.outer.optim if _is_zero(self.outer) else self.outer
        self._title = f"the optimizer of '{model}'"
        stock = [kind for kind in type(self._inner).__mro__[:-2] if kind.__module__.startswith("torch.optim.")]
        self.kind: str = (stock[0] if stock else type(self._inner)).__name__
        self._is_stock = bool(stock)
        self._hyperparameters = Hyperparameters(self.outer, self._inner, self._title)

    def describe(self, describer: Describer) -> None:
        groups = self.outer.param_groups
        names = [[describer.note_update(parameter) for parameter in group["params"]] for group in groups]
        if describer.weights_only:
            return
        self._hyperparameters.describe(describer, names)
        state = self._inner.state
        # Under ZeRO, a rank has the state of only some parameters.
        owned = {id(parameter) for group in self._inner.param_groups for parameter in group["params"]}
        slots = Slots(describer, self._is_stock)
        loaded: dict[Any, dict[Any, Any]] = {}
        for group, group_names in zip(groups, names, strict=True):
            for parameter, name in zip(group["params"], group_names, strict=True):
                if id(parameter) not in owned:
                    continue
                if not describer.loading:
                    slots.save(parameter, name, state.get(parameter, {}))
                elif (entry := slots.prepare(parameter, name, state.get(parameter, {}), group)) is not None:
                    loaded[parameter] = entry
        if describer.loading:
            describer.on_loaded(lambda: self._install(slots, loaded))
        self._describe_the_rest(describer)

    def _install(self, slots: Slots, loaded: dict[Any, dict[Any, Any]]) -> None:
        slots.finish()
        for parameter, entry in loaded.items():
            if entry:
                self._inner.state[parameter] = entry
            else:
                self._inner.state.pop(parameter, None)

    def _describe_the_rest(self, describer: Describer) -> None:
        """Some optimizers have state that belongs to no parameter, in `state` or in a `state_dict` of their own."""
        inner, base = self._inner, torch.optim.Optimizer
        is_custom = (
            type(inner).state_dict is not base.state_dict or type(inner).load_state_dict is not base.load_state_dict
        )
        rest = {"state": {key: value for key, value in inner.state.items() if not isinstance(key, torch.Tensor)}}
        if is_custom:
            rest["state_dict"] = {k: v for k, v in inner.state_dict().items() if k not in ("state", "param_groups")}
        if describer.loading:
            wanted = any(rest.values()) or describer.stored_value("cairn.rest", per_rank=True) is not None
        else:
            wanted = any(rest.values())
        if wanted:
            describe_state(
                describer, "cairn.rest", rest, self._restore_the_rest, title=self._title, prefix="cairn.rest."
            )
        elif is_custom and describer.loading:
            describer.on_loaded(lambda: self._restore_the_rest({"state": {}, "state_dict": {}}))

    def _restore_the_rest(self, rest: dict[str, Any]) -> None:
        inner = self._inner
        inner.state.update(rest["state"])
        if "state_dict" not in rest:
            return
        # load_state_dict() also casts the state to each parameter's dtype, which may lose precision.
        exact = {key: dict(entry) for key, entry in inner.state.items() if isinstance(key, torch.Tensor)}
        inner.load_state_dict(inner.state_dict() | rest["state_dict"])
        for parameter, entry in exact.items():
            inner.state[parameter].update(entry)


class Optimizers:
    """A model's optimizer, or several that share out its parameters, as one for each pipeline stage."""

    def __init__(self, optimizers: list[Any], model: str) -> None:
        self.parts = [Optimizer(optimizer, model) for optimizer in optimizers]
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

    def _stored_kind(self, describer: Describer) -> object:
        if not describer.loading or describer.weights_only:
            return self._kind
        stored = describer.stored_value("cairn.optimizer", per_rank=False)
        if stored != "custom":
            return stored
        # C++ does not say what a custom optimizer is. The one in Cairn's trainer counts its updates.
        return self._kind if describer.stored_value("updates", per_rank=False) is None else "AdamW"
