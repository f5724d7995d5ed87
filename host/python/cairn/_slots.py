"""What an optimizer keeps for each parameter.

A tensor is stored as the slot of its key, as in C++. All else goes into one nested value for the parameter.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch

from cairn import _nested
from cairn._core import Describer
from cairn._errors import MismatchError, UsageError
from cairn._sharding import empty_sharded_like, is_dtensor
from cairn._tensors import LocalTensor, dtype_named, empty_in_order, order_of

_NESTED_PREFIX = "cairn."
_SPARSE_PARTS = ("sparse_indices", "sparse_values", "sparse_coalesced")


def _is_slot_name(key: object) -> bool:
    """A dot sets off the name of a further optimizer, and the core keeps "master" for itself."""
    return isinstance(key, str) and key.isidentifier() and key != "master"


class Slots:
    """For one save or one load. `is_stock` says that the optimizer's update is one of PyTorch's own."""

    def __init__(self, describer: Describer, is_stock: bool) -> None:
        self._describer, self._is_stock = describer, is_stock
        # Cairn's trainer has this one count for all parameters.
        self._updates = describer.stored_value("updates", per_rank=False) if describer.loading else None
        self._finishers: list[Callable[[], object]] = []

    def save(self, parameter: torch.Tensor, name: str, state: dict[Any, Any]) -> None:
        # Some optimizers update each parameter on only one of its replicas, and keep its state there.
        if not state and not self._is_stock and parameter.requires_grad and self._describer.world_size > 1:
            self._describer.store(f"cairn.stateless/{name}", True, per_rank=False)
        others = {}
        for key, value in state.items():
            if not isinstance(value, torch.Tensor) or not _is_slot_name(key):
                others[key] = value
            elif value.is_sparse:
                parts = value._indices(), value._values(), torch.tensor(value.is_coalesced(), device="cpu")
                for part, tensor in zip(_SPARSE_PARTS, parts, strict=True):
                    self._add(parameter, name, f"{key}.{part}", tensor)
            else:
                self._add(parameter, name, key, value)
        if others:
            text = _nested.encode(
                others,
                f"the optimizer's state for {name}",
                lambda slot, tensor: self._add(parameter, name, slot, tensor),
                _NESTED_PREFIX,
            )
            self._describer.store(f"cairn.state/{name}", text, per_rank=False)

    def prepare(
        self, parameter: torch.Tensor, name: str, present: dict[Any, Any], group: dict[str, Any]
    ) -> dict[Any, Any] | None:
        """The state that the load will fill. None if the parameter is not stored in its shape."""
        stored_parameter = self._describer.stored_parameter(parameter)
        if stored_parameter is None:
            return None
        stored_name, weight_dtype = stored_parameter
        stored = self._describer.stored_slots(parameter)

        if stored and self._describer.stored_value(f"cairn.stateless/{stored_name}", per_rank=False):
            held = self._describer.held_slots(parameter)
            if held is None:
                self._describer.add_problem(
                    f"the optimizer kept its state for {name} on only some ranks, and so needs the same layout"
                )
            if not held:
                return {}

        def create(slot: str, _node: object = None) -> torch.Tensor:
            if slot not in stored:
                raise MismatchError(f"its tensor {slot} is missing")
            dtype_name, shape, was_cut = stored[slot]
            dtype = dtype_named(dtype_name)
            if shape and slot != "step" and self._takes_precision_of(parameter, dtype, dtype_named(weight_dtype)):
                dtype = parameter.dtype
            tensor = present.get(slot)
            order = len(shape) > 1 and self._describer.stored_value(f"cairn.order/{stored_name}:{slot}", per_rank=False)
            if isinstance(order, str) and not is_dtensor(parameter):
                tensor = empty_in_order(shape, order, dtype, parameter.device)
            elif not _is_reusable(tensor, shape, dtype):
                tensor = _empty(parameter, shape, dtype, _device_of(slot, parameter, group), was_cut)
            self._add(parameter, name, slot, tensor)
            return tensor

        state: dict[Any, Any] = {slot: create(slot) for slot in stored if _is_slot_name(slot)}
        for key in (slot.removesuffix(".sparse_indices") for slot in stored if slot.endswith(".sparse_indices")):
            if _is_slot_name(key):
                parts = [create(f"{key}.{part}") for part in _SPARSE_PARTS]
                self._finishers.append(functools.partial(_put_sparse, state, key, parameter.shape, *parts))
        text = self._describer.stored_value(f"cairn.state/{stored_name}", per_rank=False)
        if isinstance(text, str):
            try:
                state.update(_nested.decode(text, create))
            except MismatchError as error:
                self._describer.add_problem(f"the optimizer's state for {name} cannot be restored: {error}")
        self._count_steps_as_pytorch_does(parameter, state, group)
        return state

    def finish(self) -> None:
        """Completes the states that `prepare` has given, once their tensors have been filled."""
        for finish in self._finishers:
            finish()

    def _takes_precision_of(self, parameter: torch.Tensor, stored: torch.dtype, stored_weight: torch.dtype) -> bool:
        """State follows its weight into another precision. Cairn's trainer keeps float32 beside any weights."""
        if not stored.is_floating_point or not parameter.is_floating_point():
            return False
        if parameter.dtype != stored_weight:
            return self._is_stock or stored == stored_weight
        return self._is_stock and self._updates is not None

    def _count_steps_as_pytorch_does(
        self, parameter: torch.Tensor, state: dict[Any, Any], group: dict[str, Any]
    ) -> None:
        """LibTorch counts in an integer, and Cairn's trainer in no slot at all."""
        steps = state.get("step")
        if steps is None and state:
            steps = self._updates
            if steps is None:
                return
        elif not (self._is_stock and isinstance(steps, torch.Tensor) and not steps.is_floating_point()):
            return
        device = _device_of("step", parameter, group)
        self._finishers.append(lambda: state.update(step=torch.as_tensor(steps, dtype=torch.float32, device=device)))

    def _add(self, parameter: torch.Tensor, name: str, slot: str, tensor: torch.Tensor) -> None:
        title = f"{self._describer.name}/{name}:{slot}"
        local = LocalTensor(tensor, title)
        if local.shape and local.whole_shape is None and is_dtensor(parameter):
            raise UsageError(
                f"{title} is a plain tensor, but its parameter is a DTensor, so nothing says how it is sharded. Have "
                "the optimizer make its state from the parameter, as with torch.zeros_like."
            )
        self._describer.add_slot(parameter, slot, local)
        if len(local.shape) < 2 or local.whole_shape is not None or local.strides == parameter.stride():
            return
        if not (tensor.is_contiguous() and parameter.is_contiguous()) and not self._describer.loading:
            self._describer.store(f"cairn.order/{name}:{slot}", order_of(tensor), per_rank=False)


def _device_of(slot: str, parameter: torch.Tensor, group: dict[str, Any]) -> torch.device:
    """Where `Optimizer.load_state_dict` would put it."""
    on_host = slot == "step" and not (group.get("fused") or group.get("capturable"))
    return torch.device("cpu") if on_host else parameter.device


def _is_reusable(tensor: Any, shape: list[int], dtype: torch.dtype) -> bool:
    is_dense = isinstance(tensor, torch.Tensor) and not tensor.is_sparse
    return is_dense and list(tensor.shape) == shape and tensor.dtype == dtype


def _empty(
    parameter: torch.Tensor, shape: list[int], dtype: torch.dtype, device: torch.device, was_cut: bool
) -> torch.Tensor:
    """Made from the parameter as the optimizer would make it, so that it has the same placements and strides."""
    if not shape:
        return torch.empty((), dtype=dtype, device=device)
    if shape == list(parameter.shape):
        return torch.empty_like(parameter.detach(), dtype=dtype)
    if was_cut and is_dtensor(parameter) and len(shape) == parameter.ndim:
        return empty_sharded_like(parameter, shape, dtype)
    return parameter.detach().new_zeros(shape, dtype=dtype)


def _put_sparse(state: dict[Any, Any], key: str, shape: Any, indices: Any, values: Any, coalesced: Any) -> None:
    state[key] = torch.sparse_coo_tensor(indices, values, shape, is_coalesced=bool(coalesced), check_invariants=True)
