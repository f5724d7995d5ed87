"""Finds weights that are taken for replicas, because ranks give them one name, but are not.

Only one rank's copy of a replica is stored. So pipeline stages that each number their layers from 0 would lose all but
one stage, and nothing in the tensors themselves says so.
"""

import json
import zlib
from collections.abc import Iterable

import torch

from cairn._sharding import is_dtensor, sharding_of
from cairn._tensors import elements_of

_SAMPLES = 16


def digests_of(parameters: Iterable[tuple[str, torch.Tensor]]) -> str:
    """A checksum of a few elements of each trained parameter whose start this rank holds. Replicas give one text."""
    digests = {}
    for name, parameter in parameters:
        if not parameter.requires_grad or (is_dtensor(parameter) and any(sharding_of(parameter, name).chunks)):
            continue
        flat = elements_of(parameter, name).detach().reshape(-1)
        samples = flat[:: max(1, len(flat) // _SAMPLES)].cpu()
        digests[name] = zlib.crc32(str(samples.tolist()).encode())
    return json.dumps(digests)


def describe_mismatch(texts: list[tuple[int, str]]) -> str | None:
    """Takes the first rank with each text. A few differences are allowed, since some kernels are not deterministic."""
    first: dict[str, tuple[int, int]] = {}
    for rank, text in texts:
        digests = json.loads(text)
        shared = [name for name in digests if name in first]
        different = [name for name in shared if first[name][1] != digests[name]]
        if 2 * len(different) > len(shared):
            return (
                f"ranks {first[different[0]][0]} and {rank} have different values of {different[0]}, and of "
                f"{len(different) - 1} more of the {len(shared)} weights that they both name, but only one rank's are "
                "stored. If these are pipeline stages or shards, give each the names that it has in the whole model, "
                "or track each under a name of its own."
            )
        first = {name: (rank, digest) for name, digest in digests.items()} | first
    return None
