"""Reads a model's weights and files from any checkpoint or export."""

import os

import torch

from cairn import _core, _log
from cairn._tensors import dtype_named
from cairn._worker import Worker

Place = str | os.PathLike[str]


def load_weights(source: Place, *, model: str | None = None) -> dict[str, torch.Tensor]:
    """Returns a model's whole weights and buffers, verified, on the CPU and by the names of its `state_dict`.

    `source` is the path or URL of a checkpoint, an export or a Hugging Face folder, or of a stream for its newest
    checkpoint. It may be sharded, compressed or a delta. It may also be a safetensors file, a file of `torch.save` or a
    PyTorch Distributed Checkpoint, and `PATH#PART` chooses among the weights in those. `model` chooses among several
    tracked models. Tied weights are one tensor under each name that the source has for it.
    """
    return read_model(source, model, with_files=False)[0]


def read_model(source: Place, model: str | None, with_files: bool) -> tuple[dict[str, torch.Tensor], dict[str, bytes]]:
    _log.follow_level()
    reader = _core.WeightsReader()
    worker = Worker(reader.interrupt, lambda _: reader.close(), has_run=False)
    try:
        worker.call(lambda: reader.open(os.fsencode(source), model or ""))
        files = worker.call(reader.files) if with_files else {}
        stored: dict[int, torch.Tensor] = {}
        weights = {}
        for name, index, dtype, shape in reader.tensors():
            if index not in stored:
                stored[index] = torch.empty(shape, dtype=dtype_named(dtype), device="cpu")
            weights[name] = stored[index]
        # The function holds the tensors, so they outlive a read that is interrupted.
        worker.call(lambda: reader.read({index: tensor.data_ptr() for index, tensor in stored.items()}))
    finally:
        worker.close()
    return weights, {os.fsdecode(name): contents for name, contents in files.items()}
