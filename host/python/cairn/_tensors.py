"""A tensor as the core takes it: an address, a dtype and a shape, with copies for what it cannot use in place."""

import contextlib
from collections.abc import Sequence
from typing import Any

import torch

from cairn import _core
from cairn._errors import UsageError
from cairn._sharding import Box, is_dtensor, sharding_of

# PyTorch copies a strided tensor by way of a contiguous one, for which a GPU may have no room.
_PIECE_ELEMENTS = 1 << 20
PLAIN_TYPES = frozenset({torch.Tensor, torch.nn.Parameter})
_DTYPE_NAMES = {getattr(torch, name): name for name in _core.DTYPES if hasattr(torch, name)}

# By the index of each GPU that has held a tracked tensor, the stream that training last computed on.
_training_streams: dict[int, Any] = {}


def dtype_named(name: str) -> torch.dtype:
    if not hasattr(torch, name):
        raise UsageError(
            f"this PyTorch has no dtype for {name}, so such a tensor can be converted and compared, but not loaded"
        )
    return getattr(torch, name)


def order_of(tensor: torch.Tensor) -> str:
    """Its dimensions from the outermost in memory. Kernels round differently for another order."""
    return ",".join(map(str, sorted(range(tensor.ndim), key=tensor.stride, reverse=True)))


def empty_in_order(shape: list[int], order: str, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    return torch.empty_permuted(shape, [int(axis) for axis in order.split(",")], dtype=dtype, device=device)


def note_training_streams() -> None:
    """Call this on the training thread before the core may copy from a GPU."""
    for gpu in _training_streams:
        _note_training_stream(gpu)


def _note_training_stream(gpu: int) -> None:
    stream = _training_streams[gpu] = torch.cuda.current_stream(gpu)
    _core.set_training_stream(gpu, stream.cuda_stream)


def elements_of(tensor: torch.Tensor, name: str) -> torch.Tensor:
    """The plain tensor that has this rank's elements. Raises for a tensor that Cairn cannot store."""
    plain: Any = tensor
    if type(plain) not in PLAIN_TYPES and is_dtensor(plain):
        plain = plain._local_tensor
    if type(plain) not in PLAIN_TYPES:
        plain = _unwrapped(plain, name)
    if plain.is_meta:
        raise UsageError(f"{name} is on the meta device. Give it memory first, as with module.to_empty(device=...).")
    if plain.layout is not torch.strided or plain.is_nested:
        raise UsageError(f"{name} is a sparse or nested tensor, which Cairn cannot store. Keep it dense.")
    if plain.dtype not in _DTYPE_NAMES:
        raise UsageError(f"{name} is a tensor of {plain.dtype}, which Cairn cannot store. Keep it in a common dtype.")
    return plain


def _unwrapped(tensor: Any, name: str) -> Any:
    if torch.nn.parameter.is_lazy(tensor):
        raise UsageError(f"{name} has no shape yet. Run its lazy module once before track().")
    if type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__:
        return tensor if type(tensor) in PLAIN_TYPES else tensor.as_subclass(torch.Tensor)
    # A subclass that only changes how one inner tensor computes, as for training in float8.
    names = tensor.__tensor_flatten__()[0] if hasattr(tensor, "__tensor_flatten__") else []
    inner = getattr(tensor, names[0]) if len(names) == 1 else None
    if inner is None or inner.shape != tensor.shape or inner.dtype != tensor.dtype:
        raise UsageError(f"{name} is a {type(tensor).__name__}, which Cairn cannot store. Keep it as a plain tensor.")
    return _unwrapped(inner, name)


class LocalTensor:
    """This rank's part of a tensor. The core reads the attributes, and calls the methods from any thread.

    A tensor that is `per_rank` has its own values and shape on each rank, unless it is a DTensor.
    """

    whole_shape: Sequence[int] | None = None
    cuts: Sequence[tuple[int, int, int]] = ()
    box: Box | None = None
    gpu: int | None = None
    _incoming: torch.Tensor | None = None
    _replaces_data = False

    def __init__(self, tensor: torch.Tensor, name: str, *, per_rank: bool = False, resizable: bool = False) -> None:
        plain = elements_of(tensor, name)
        self._tensor = tensor
        # This keeps the memory alive, even if the tensor is given other memory.
        data = self._data = plain.detach()
        self.id = id(tensor)
        self.dtype = _DTYPE_NAMES[data.dtype]
        self.shape: Sequence[int] = tuple(data.shape)
        self.strides = data.stride()
        self.address: int = data.data_ptr()
        # Tensors at one address are tied. A shard's address cannot tell, since it may be empty on some ranks.
        self.shared_address = self.address
        self.per_rank, self.resizable = per_rank, resizable
        self.is_direct: bool = data.is_contiguous() and not data.is_conj() and not data.is_neg()
        if not data.is_cpu:
            self._note_device(data)
        if plain is not tensor and is_dtensor(tensor):
            self._note_sharding(name)

    def _note_device(self, data: torch.Tensor) -> None:
        if data.is_cuda:
            self.gpu = gpu = data.device.index
            if gpu not in _training_streams:
                _note_training_stream(gpu)
        self.is_direct &= data.is_cuda and torch.version.hip is None and data.numel() > 0

    def _note_sharding(self, name: str) -> None:
        sharding = sharding_of(self._tensor, name)
        self.whole_shape = tuple(self._tensor.shape)
        box = sharding.box
        if self.shape != box[1] and (0 not in self.shape or 0 not in box[1]):
            raise UsageError(
                f"this rank's part of {name} has the shape {self.shape}, but its placements give it {box[1]}. "
                "Cut it as torch.chunk does."
            )
        if sharding.is_regular:
            self.cuts = sharding.cuts
        else:
            self.box = box
        self.shared_address = 0
        self.per_rank = self.resizable = False

    def version(self) -> int:
        version: int = 0 if self._data.is_inference() else self._tensor._version
        return version

    def copy_to_host(self) -> torch.Tensor:
        copy = torch.empty(self.shape, dtype=self._data.dtype, device="cpu")
        with self._after_training():
            _copy_in_pieces(copy, self._data)
        return copy

    def resize_for_load(self, shape: Sequence[int]) -> None:
        self.shape, self.is_direct, self._replaces_data = shape, False, True

    def begin_write(self, dtype: str) -> int:
        self._incoming = torch.empty(self.shape, dtype=dtype_named(dtype), device="cpu")
        address: int = self._incoming.data_ptr()
        return address

    def end_write(self) -> None:
        incoming, self._incoming = self._incoming, None
        data = self._data
        is_expanded = any(stride == 0 and size > 1 for size, stride in zip(data.shape, data.stride(), strict=True))
        # A tensor that was made in inference mode can be written only in it.
        with torch.inference_mode(data.is_inference()), self._after_training():
            if self._replaces_data or is_expanded:
                data = torch.empty(self.shape, dtype=data.dtype, device=data.device)
            _copy_in_pieces(data, incoming)
            if data is not self._data:
                self._tensor.data = data

    def _after_training(self) -> Any:
        """A context whose work runs after that which training has queued, whichever thread enters it."""
        if self.gpu is None:
            return contextlib.nullcontext()
        # Otherwise one of Cairn's threads would go back to GPU 0 afterwards, and create a context there.
        torch.cuda.set_device(self.gpu)
        return torch.cuda.stream(_training_streams[self.gpu])


def _copy_in_pieces(target: torch.Tensor, source: torch.Tensor) -> None:
    # Not every version has kernels that copy this dtype.
    if _DTYPE_NAMES[target.dtype] == "float4_e2m1fn_x2":
        target, source = target.view(torch.uint8), source.view(torch.uint8)
    if target.numel() <= _PIECE_ELEMENTS or (target.is_contiguous() and source.is_contiguous()):
        target.copy_(source)
        return
    axis = max(range(target.ndim), key=target.size)
    for target_half, source_half in zip(target.chunk(2, axis), source.chunk(2, axis), strict=True):
        _copy_in_pieces(target_half, source_half)
