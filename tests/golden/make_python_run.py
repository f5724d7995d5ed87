"""Makes the golden runs of 1.3, once: torchrun --standalone --nproc-per-node 4 make_python_run.py FOLDER

`model` has a weight that is cut twice along one dimension, with its AdamW. `objects` has every kind of nested value.
"""

import collections
import http
import os
import pathlib
import random
import sys
import urllib.parse

import numpy
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor

import cairn


def nested_values(rank: int) -> dict[object, object]:
    return {
        "plain": [None, True, rank, 2**70, 0.1, float("-inf"), "\u00e9", 1j, range(3), b"\xff", bytearray(2)],
        (1, 2): ({3}, frozenset("a"), collections.deque([1], 2), pathlib.Path("a/b")),
        7: [collections.OrderedDict(a=1), collections.Counter("aa"), collections.defaultdict(int)],
        "classes": [http.HTTPStatus.OK, urllib.parse.urlsplit("a://b/c")],
        "torch": [torch.arange(rank + 1), torch.nn.Parameter(torch.ones(1)), torch.Size([2]), torch.half],
        "numpy": [numpy.arange(4, dtype="<i2").reshape(2, 2), numpy.float32(1.5), torch.device("cpu")],
    }


def seed_generators(seed: int) -> None:
    torch.manual_seed(seed)
    numpy.random.seed(seed)
    random.seed(seed)


def main() -> None:
    os.chdir(sys.argv[1])
    dist.init_process_group("gloo")
    seed_generators(dist.get_rank())
    first = distribute_tensor(torch.arange(1.0, 13.0).view(3, 4), init_device_mesh("cpu", (2, 2)), [Shard(0), Shard(0)])
    model = torch.nn.ParameterDict({"weight": first.clone()})
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.5, weight_decay=0)
    streams = {"state": {"plugin": "zero_sharded"}}
    with cairn.Checkpointer({"run": {"dir": "model"}, "checkpoint": streams}) as checkpoints:
        checkpoints.track("default", model, optimizer)
        checkpoints.resume()
        model["weight"].grad = first
        optimizer.step()
        optimizer.param_groups[0]["lr"] = 0.25
        checkpoints.end_step()
    seed_generators(dist.get_rank())
    with cairn.Checkpointer({"run": {"dir": "objects"}, "checkpoint": streams}) as checkpoints:
        checkpoints.track("values", nested_values(dist.get_rank()))
        checkpoints.resume()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
