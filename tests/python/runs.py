"""Configs, small training loops and comparisons that the tests share."""

import collections
import json
import os
import random
import subprocess
from pathlib import Path

import numpy
import torch
from torch import nn

import cairn

SOURCE_DIR = Path(__file__).parents[2]
BUILD_DIR = Path(os.environ.get("CAIRN_BUILD_DIR", SOURCE_DIR / "build"))


def config(dir="run", *, resume=None, run=None, **stream):
    """A run with the one stream `state`."""
    return {
        "run": {"dir": dir, **(run or {})},
        "resume": resume,
        "checkpoint": {"state": {"plugin": "zero_sharded", **stream}},
    }


def with_local_stream(settings, steps=1, copies=2):
    """Adds the stream `fast`, for which each host has a folder in `scratch`."""
    local = {"dir": "scratch/{host}", "copies": copies}
    settings["checkpoint"]["fast"] = {"plugin": "zero_sharded", "every": {"steps": steps}, "local": local}
    return settings


def save(*tracked, settings=None, **options):
    """Saves one step of what `track("default", *tracked)` takes."""
    with cairn.Checkpointer(settings or config()) as checkpoints:
        checkpoints.track("default", *tracked, **options)
        checkpoints.resume()
        checkpoints.end_step()


def resume(*tracked, settings=None, **options):
    with cairn.Checkpointer(settings or config()) as checkpoints:
        checkpoints.track("default", *tracked, **options)
        start = checkpoints.resume()
        assert start.checkpoint is not None
        return start


def manifest(checkpoint="run/state/latest"):
    return json.loads(Path(checkpoint, "cairn.json").read_text())


def stored_keys(checkpoint="run/state/latest"):
    tensors = manifest(checkpoint)["catalog"]["tensors"]
    return [tensor["name"] + (":" + tensor["slot"] if "slot" in tensor else "") for tensor in tensors]


def steps_in(stream="run/state"):
    return sorted(int(path.name.removeprefix("step-")) for path in Path(stream).glob("step-*"))


def program(*arguments):
    """Runs the `cairn` program that has the trainer, and gives its output and its log."""
    result = subprocess.run([BUILD_DIR / "bin/cairn", *arguments], capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def seed_everything(seed):
    torch.manual_seed(seed)
    numpy.random.seed(seed)
    random.seed(seed)


def small_model():
    return nn.Sequential(nn.Linear(4, 7), nn.BatchNorm1d(7), nn.Dropout(0.3), nn.Linear(7, 2))


def random_loss(model):
    """It draws from all three generators."""
    inputs = torch.randn(6, 4) * numpy.random.uniform(1, 2) + numpy.random.randn() + random.gauss(0, 1)
    return model(inputs.to(next(model.parameters()).dtype)).square().mean()


def assert_same(ours, theirs, path="value"):
    """The same types, structure and bits."""
    assert type(ours) is type(theirs), path
    if isinstance(ours, torch.Tensor):
        assert (ours.dtype, ours.shape, ours.layout) == (theirs.dtype, theirs.shape, theirs.layout), path
        assert bytes_of(ours) == bytes_of(theirs), path
    elif isinstance(ours, numpy.ndarray | numpy.generic):
        assert (ours.dtype, ours.shape, ours.tobytes()) == (theirs.dtype, theirs.shape, theirs.tobytes()), path
    elif isinstance(ours, dict):
        assert {(type(key), key) for key in ours} == {(type(key), key) for key in theirs}, path
        for key in ours:
            assert_same(ours[key], theirs[key], f"{path}[{key!r}]")
    elif isinstance(ours, list | tuple | collections.deque):
        assert len(ours) == len(theirs), path
        for index, (one, other) in enumerate(zip(ours, theirs, strict=True)):
            assert_same(one, other, f"{path}[{index}]")
    elif isinstance(ours, float | complex):
        assert repr(ours) == repr(theirs), path
    else:
        assert ours == theirs, path


def bytes_of(tensor):
    dense = tensor.detach().to_dense().resolve_conj().flatten().clone(memory_format=torch.contiguous_format)
    return dense.view(torch.uint8).numpy().tobytes() if dense.numel() else b""
