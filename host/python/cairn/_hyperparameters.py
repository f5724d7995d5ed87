"""The settings of an optimizer's parameter groups, under the names that C++ has for them."""

import functools
import json
from typing import Any

import torch

from cairn import _nested
from cairn._core import Describer
from cairn._errors import UsageError
from cairn._tensors import dtype_named

Value = bool | int | float | str

# The first two list the parameters. The others choose an implementation, which is each run's own affair.
_NOT_STORED = frozenset({"params", "param_names", "foreach", "fused", "capturable", "differentiable"})
# A value that is no plain number, flag or text is stored in the nested encoding, with this after its name.
_NESTED = ".nested"


class Hyperparameters:
    """`outer` and `inner` are the same optimizer, except under ZeRO."""

    def __init__(self, outer: Any, inner: Any, title: str) -> None:
        self._outer, self._inner, self._title = outer, inner, title
        self._configured: list[dict[str, Value]] = []
        self._note_new_groups()

    def describe(self, describer: Describer, names: list[list[str]]) -> None:
        self._note_new_groups()
        known = zip(names[: len(self._outer.param_groups)], self._configured, strict=False)
        for index, (parameters, configured) in enumerate(known):
            if not parameters:
                continue
            current = self._values_of(index)
            # A scheduler puts the configured rate aside, and may be made after the optimizer is tracked.
            if "initial_lr" in current and "initial_lr" not in configured:
                configured["lr"] = configured["initial_lr"] = current["initial_lr"]
            settings = [(name, value, configured.get(name)) for name, value in current.items()]
            restored, stored = describer.describe_group(parameters, settings)
            # An optimizer or a scheduler may add settings as it goes, or give one a value of another kind.
            restored.update(
                (name, value)
                for name, value in stored.items()
                if name not in current and not name.startswith("configured_") and f"configured_{name}" not in stored
            )
            _scale_edited_rate(restored, stored, configured)
            if restored:
                describer.on_loaded(functools.partial(self._restore, index, restored))

    def _note_new_groups(self) -> None:
        while len(self._configured) < len(self._outer.param_groups):
            index = len(self._configured)
            values = self._values_of(index)
            # Once it has made a step, its settings no longer tell how it was configured.
            configured = {} if self._has_stepped(index) else values
            configured.pop("initial_lr", None)
            self._configured.append(configured)

    def _has_stepped(self, index: int) -> bool:
        # Adagrad has state from the start.
        states = (self._inner.state.get(parameter) for parameter in self._outer.param_groups[index]["params"])
        return any(state and float(state.get("step", 1)) != 0 for state in states)

    def _values_of(self, index: int) -> dict[str, Value]:
        values: dict[str, Value] = {}
        for key, value in (self._inner.param_groups[index] | self._outer.param_groups[index]).items():
            if key in _NOT_STORED:
                continue
            if key == "betas" and len(value) == 2 and all(isinstance(beta, float | int) for beta in value):
                values["beta1"], values["beta2"] = value
            elif isinstance(value, bool | float | str) or (isinstance(value, int) and abs(value) < 2**63):
                values[key] = value
            elif key in ("lr", "initial_lr"):
                values[key] = float(value)
            else:
                values[key + _NESTED] = self._encode(key, value)
        return values

    def _encode(self, key: str, value: object) -> str:
        """Its tensors are few and small, and so are written out."""
        tensors: dict[str, Any] = {}

        def put(name: str, tensor: torch.Tensor) -> None:
            if tensor.numel() > 64:
                raise UsageError(f"{name} is too large for a hyperparameter. Keep it in the optimizer's `state`.")
            tensors[name] = [str(tensor.dtype).removeprefix("torch."), tensor.tolist()]

        text = _nested.encode(value, f"the setting {key!r} of {self._title}", put)
        return json.dumps([json.loads(text), tensors])

    def _restore(self, index: int, restored: dict[str, Value]) -> None:
        outer, inner = self._outer.param_groups[index], self._inner.param_groups[index]
        present = inner | outer
        values: dict[str, Any] = dict(restored)
        if "betas" in present and "beta1" not in present and values.keys() & {"beta1", "beta2"}:
            betas = present["betas"]
            values["betas"] = type(betas)((values.pop("beta1", betas[0]), values.pop("beta2", betas[1])))
        for name, value in values.items():
            key = name.removesuffix(_NESTED)
            if key != name:
                value = _decode(value, outer["params"][0].device)
            # A compiled step has the address of a learning rate that is a tensor.
            if isinstance(present.get(key), torch.Tensor) and isinstance(value, float):
                present[key].fill_(value)
            else:
                outer[key] = inner[key] = value


def _decode(text: str, device: torch.device) -> Any:
    value, tensors = json.loads(text)

    def get(name: str, node: dict[str, Any]) -> torch.Tensor:
        dtype, elements = tensors[name]
        return torch.tensor(elements, dtype=dtype_named(dtype), device="cpu" if node["device"] == "cpu" else device)

    return _nested.decode(json.dumps(value), get)


def _scale_edited_rate(restored: dict[str, Value], stored: dict[str, Value], configured: dict[str, Value]) -> None:
    """If the user has edited a scheduled learning rate, the schedule goes on where it was, in proportion."""
    before, now, scheduled = stored.get("initial_lr"), configured.get("initial_lr"), stored.get("lr")
    if "lr" not in restored and before and now is not None and scheduled is not None:
        restored["lr"] = float(scheduled) * float(now) / float(before)
