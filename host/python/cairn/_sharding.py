"""Which part of a DTensor each rank holds, in the terms of the core's rules."""

import functools
import sys
from dataclasses import dataclass
from typing import Any

import torch

from cairn._errors import UsageError

Box = tuple[tuple[int, ...], tuple[int, ...]]
"""An offset and an extent."""


@dataclass(frozen=True)
class Sharding:
    """The cuts that leave a rank its part, in the order in which they apply. Each is made as by `torch.chunk`."""

    cuts: tuple[tuple[int, int, int], ...]
    """Each cut's dimension, its number of chunks, and the distance between the ranks of two neighbouring chunks."""
    chunks: tuple[int, ...]
    """This rank's chunk of each cut."""
    is_regular: bool
    """Whether every rank's chunks follow from those distances. If not, each rank gives its box."""
    box: Box
    """This rank's part."""


def is_dtensor(tensor: object) -> bool:
    # The module takes long to import, and a program that has not imported it has no DTensor.
    module = sys.modules.get("torch.distributed.tensor")
    return module is not None and isinstance(tensor, module.DTensor)


def empty_sharded_like(tensor: Any, shape: list[int], dtype: torch.dtype) -> torch.Tensor:
    """A DTensor that is cut as `tensor` is, in the dimensions where the two have the same size."""
    from torch.distributed.tensor import Replicate, empty

    placements = [
        Replicate() if placement.is_replicate() or shape[placement.dim] != tensor.shape[placement.dim] else placement
        for placement in tensor.placements
    ]
    return empty(shape, dtype=dtype, device_mesh=tensor.device_mesh, placements=placements)


def sharding_of(tensor: Any, name: str) -> Sharding:
    mesh, placements = tensor.device_mesh, tensor.placements
    coordinates = mesh.get_coordinate()
    if coordinates is None:
        raise UsageError(
            f"{name} is on a device mesh that this rank is no part of. Track it only on that mesh's ranks."
        )
    sharding = _sharding_on(mesh, placements, tuple(coordinates), tensor.shape)
    if sharding is None:
        raise UsageError(
            f"{name} has the placements {placements}, which Cairn cannot store. Redistribute it to Shard or Replicate."
        )
    return sharding


@functools.lru_cache(maxsize=4096)
def _sharding_on(
    mesh: Any, placements: tuple[Any, ...], coordinates: tuple[int, ...], shape: tuple[int, ...]
) -> Sharding | None:
    ranks = mesh.mesh
    axes = _axes_in_order_of_cutting(tuple(ranks.shape), placements, len(shape))
    if axes is None:
        return None
    cuts, is_regular = [], True
    offset, extent = [0] * len(shape), list(shape)
    for axis in axes:
        dimension, parts = placements[axis].dim % len(shape), ranks.shape[axis]
        along_axis = ranks.movedim(axis, -1).reshape(-1, parts)
        stride = max(1, int(along_axis[0, 1] - along_axis[0, 0]))
        is_regular &= bool((along_axis // stride % parts == torch.arange(parts, device="cpu")).all())
        cuts.append((dimension, parts, stride))

        length = -(-extent[dimension] // parts)
        start = min(extent[dimension], coordinates[axis] * length)
        offset[dimension] += start
        extent[dimension] = min(length, extent[dimension] - start)
    chunks = tuple(coordinates[axis] for axis in axes)
    return Sharding(tuple(cuts), chunks, is_regular, (tuple(offset), tuple(extent)))


def _axes_in_order_of_cutting(sizes: tuple[int, ...], placements: tuple[Any, ...], ndim: int) -> list[int] | None:
    """A DTensor is cut along the mesh's axes from left to right, except where an axis has a `_StridedShard`.

    FSDP2 uses that on top of tensor parallelism. It says that axes to its right have cut the dimension first, into
    `split_factor` parts.
    """
    order: dict[int, list[int]] = {}
    for axis, placement in reversed(list(enumerate(placements))):
        if placement.is_replicate() or sizes[axis] == 1:
            continue
        if type(placement).__name__ not in ("Shard", "_StridedShard"):
            return None
        axes = order.setdefault(placement.dim % ndim, [])
        wanted, position, parts = getattr(placement, "split_factor", 1), 0, 1
        while parts < wanted and position < len(axes):
            parts *= sizes[axes[position]]
            position += 1
        if parts != wanted:
            return None
        axes.insert(position, axis)
    return [axis for dimension in sorted(order) for axis in order[dimension]]
