"""Finds state that is taken for replicas, because ranks give it one name, but is not.

Only one rank's copy of a replica is stored. So pipeline stages that each number their layers from 0 would lose all but
one stage, and nothing in the tensors themselves says so.
"""

import json
import zlib
from collections.abc import Iterator

import torch

from cairn._modules import Model
from cairn._optimizers import Optimizers
from cairn._sharding import is_dtensor, sharding_of
from cairn._tensors import elements_of

_SAMPLES = 16


def digests_of(models: dict[str, Model], optimizers: list[Optimizers]) -> str:
    """A checksum of a few elements of each tensor whose start this rank holds. Replicas give the same text."""
    digests = {}
    for name, value in _replicated_state(models, optimizers):
        if isinstance(value, torch.Tensor):
            if value.is_sparse or (is_dtensor(value) and any(sharding_of(value, name).chunks)):
                continue
            flat = elements_of(value, name).detach().reshape(-1)
            value = flat[:: max(1, len(flat) // _SAMPLES)].cpu().tolist()
        digests[name] = zlib.crc32(str(value).encode())
    return json.dumps(digests)


def _replicated_state(models: dict[str, Model], optimizers: list[Optimizers]) -> Iterator[tuple[str, object]]:
    """The state of PyTorch's own optimizers is left out, since it is alike wherever the weights are."""
    names: dict[int, str] = {}
    for model_name, model in models.items():
        for name, parameter in model.parameters():
            if parameter.requires_grad and id(parameter) not in names:
                names[id(parameter)] = f"{model_name}/{name}"
                yield names[id(parameter)], parameter
    for part in (part for each in optimizers for part in each.parts if not part.is_stock):
        for parameter, state in part.states().items():
            for key, value in state.items() if id(parameter) in names else ():
                if isinstance(value, torch.Tensor | int | float):
                    yield f"{names[id(parameter)]}:{key} of {part.kind}", value


def describe_mismatch(texts: list[tuple[int, str]]) -> str | None:
    """Takes each distinct text with the first rank that gave it."""
    first: dict[str, tuple[int, int]] = {}
    for rank, text in texts:
        digests = json.loads(text)
        different = [name for name, digest in digests.items() if first.setdefault(name, (rank, digest))[1] != digest]
        if different:
            more = f", and of {len(different) - 1} more" if len(different) > 1 else ""
            return (
                f"ranks {first[different[0]][0]} and {rank} have different values of {different[0]}{more}. Only one "
                "rank's are stored, so a resume would give those to all. Give pipeline stages the names that they have "
                "in the whole model, and make other shards DTensors."
            )
    return None
