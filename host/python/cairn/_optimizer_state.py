"""Reads and writes an optimizer's state by parameter.

Most optimizers keep it in `state`, which is used as it is, since `load_state_dict` would cast it to each parameter's
dtype. One that has a `state_dict` of its own may keep it elsewhere, as a wrapper does, and so is asked.
"""

from typing import Any

import torch

ParameterStates = dict[torch.Tensor, dict[Any, Any]]


def read_state(optimizer: Any) -> tuple[ParameterStates, dict[str, Any]]:
    """Each parameter's state, and all the rest as parts of a `state_dict`. No tensor is copied."""
    state, rest = optimizer.state, {}
    if has_own_state_dict(optimizer):
        rest = dict(optimizer.state_dict())
        if parameters := _parameters_by_key(optimizer, rest):
            state = {parameters.get(key, key): entry for key, entry in rest.pop("state").items()}
            del rest["param_groups"]
        else:
            state = {}
    if loose := {key: entry for key, entry in state.items() if not isinstance(key, torch.Tensor)}:
        rest["state"] = loose
    return {key: entry for key, entry in state.items() if isinstance(key, torch.Tensor)}, rest


def write_state(optimizer: Any, states: ParameterStates, rest: dict[str, Any]) -> None:
    states = {parameter: state for parameter, state in states.items() if state}
    if not has_own_state_dict(optimizer):
        optimizer.state.clear()
        optimizer.state.update(states | rest.get("state", {}))
        return
    present = optimizer.state_dict()
    parameters = _parameters_by_key(optimizer, present)
    if not parameters:
        optimizer.load_state_dict(rest)
        return
    by_key = {key: dict(states[parameter]) for key, parameter in parameters.items() if parameter in states}
    optimizer.load_state_dict(present | rest | {"state": by_key | rest.get("state", {})})
    # This undoes the casts. A state_dict has each parameter's own dict, and not a copy of it.
    for key, state in optimizer.state_dict()["state"].items():
        if key in by_key:
            state.update(states[parameters[key]])


def has_own_state_dict(optimizer: Any) -> bool:
    kind, base = type(optimizer), torch.optim.Optimizer
    overrides = kind.state_dict is not base.state_dict or kind.load_state_dict is not base.load_state_dict
    return overrides or bool(getattr(optimizer, "_optimizer_state_dict_post_hooks", None))


def _parameters_by_key(optimizer: Any, state_dict: dict[str, Any]) -> dict[Any, torch.Tensor]:
    """Empty if the `state_dict` is not of the usual form."""
    keys = [key for group in state_dict.get("param_groups", ()) for key in group["params"]]
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    return dict(zip(keys, parameters, strict=True)) if "state" in state_dict and len(keys) == len(parameters) else {}
