"""Four ranks write distributed checkpoints into the working folder, for test_torch_files_dcp.py."""

import multiprocessing
import os
import sys

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Replicate, Shard, distribute_tensor

RANKS = 4
PLACEMENTS = {
    "rows": ((9, 5), [Shard(0), Shard(0)]),
    "tiles": ((7, 1100), [Shard(0), Shard(1)]),
    "columns.weight": ((3, 4, 5), [Replicate(), Shard(2)]),
    "empty_shards": ((1, 1), [Shard(0), Shard(1)]),
    "replicated": ((4,), [Replicate(), Replicate()]),
}


def write(rank):
    dist.init_process_group("gloo", store=dist.FileStore("store", RANKS), rank=rank, world_size=RANKS)
    torch.manual_seed(0)
    mesh = init_device_mesh("cpu", (2, 2))
    whole = {name: torch.randn(shape) for name, (shape, _) in PLACEMENTS.items()}
    model = {name: distribute_tensor(whole[name], mesh, placements) for name, (_, placements) in PLACEMENTS.items()}
    optimizer = {"state": {"rows": {"exp_avg": model["rows"] * 2}}, "param_groups": [{"lr": 0.5, "params": ["rows"]}]}
    state = {"app": {"model": model, "optim": optimizer}}
    dcp.save(state, storage_writer=dcp.FileSystemWriter("sharded", thread_count=2, sync_files=False))
    if rank == 0:
        torch.save(whole, "whole.pt")
        torch.save(model, "dtensors.pt")
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    # Forking spares each rank the import of PyTorch.
    ranks = [multiprocessing.get_context("fork").Process(target=write, args=(rank,)) for rank in range(RANKS)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    sys.exit(any(process.exitcode for process in ranks))
