"""One model, in each way that PyTorch can lay it out over ranks."""

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.pipelining import PipelineStage, ScheduleGPipe
from torch.distributed.tensor import DTensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(5, 12), nn.Linear(12, 5)
        # It has fewer rows than any job has ranks, which leaves empty shards.
        self.gain = nn.Parameter(torch.rand(1, 5))

    def forward(self, x):
        return x + self.gain * self.down(self.up(x).relu())


class Network(nn.Module):
    """No number of ranks divides its width."""

    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleDict({"a": Block(), "b": Block()})

    def forward(self, x):
        for block in self.blocks.values():
            x = block(x)
        return x


class Trainee:
    """`module` is what trains, `tracked` is what Cairn is given, and `model` has the plain names."""

    def __init__(self, model, module=None, optimizer=None):
        self.model, self.module = model, module or model
        self.tracked = self.module
        self.optimizer = optimizer or torch.optim.AdamW(model.parameters(), lr=0.01, foreach=False)

    def backward(self, inputs):
        self.module(inputs).square().mean().backward()

    def step(self, step):
        self.optimizer.zero_grad()
        self.backward(torch.randn(4, 5, generator=torch.Generator().manual_seed(step)))
        self.optimizer.step()

    def state(self):
        """The whole of each tensor that this rank has a part of, as PyTorch itself gathers it."""
        optimizer_state = getattr(self.optimizer, "optim", self.optimizer).state
        state = {}
        for name, parameter in self.model.named_parameters():
            state[name] = whole(parameter)
            slots = optimizer_state.get(parameter, {})
            state |= {f"{name}:{slot}": whole(slots[slot]) for slot in sorted(slots)}
        return state


def whole(tensor):
    return (tensor.full_tensor() if isinstance(tensor, DTensor) else tensor).detach().clone()


def shard(model, mesh):
    for part in (*model.blocks.values(), model):
        fully_shard(part, mesh=mesh)
    return model


def split(model, mesh):
    for block in model.blocks.values():
        parallelize_module(block, mesh, {"up": ColwiseParallel(), "down": RowwiseParallel()})
    return model


def ddp(model):
    return Trainee(model, nn.parallel.DistributedDataParallel(model))


def zero(model):
    optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.AdamW, lr=0.01)
    return Trainee(model, nn.parallel.DistributedDataParallel(model), optimizer)


def fsdp(model):
    return Trainee(shard(model, init_device_mesh("cpu", (dist.get_world_size(),))))


def hsdp(model):
    return Trainee(shard(model, init_device_mesh("cpu", (2, 2), mesh_dim_names=("replicate", "shard"))))


def tensor_parallel(model):
    return Trainee(split(model, init_device_mesh("cpu", (dist.get_world_size(),))))


def fsdp_over_tensor_parallel(model):
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("data", "tensor"))
    return Trainee(shard(split(model, mesh["tensor"]), mesh["data"]))


def irregular_mesh(model):
    """No stride leads from a rank's number to its shard."""
    return Trainee(shard(model, DeviceMesh("cpu", [[0, 3], [1, 2]], mesh_dim_names=("replicate", "shard"))["shard"]))


class Pipeline(Trainee):
    """Two stages. With four ranks, each stage is sharded over two."""

    def __init__(self, model):
        mesh = init_device_mesh("cpu", (2, dist.get_world_size() // 2), mesh_dim_names=("stage", "data"))
        self.index = mesh["stage"].get_local_rank()
        del model.blocks["ba"[self.index]]
        super().__init__(shard(model, mesh["data"]) if mesh["data"].size() > 1 else model)
        self.tracked = PipelineStage(model, self.index, 2, torch.device("cpu"), group=mesh["stage"].get_group())
        self.schedule = ScheduleGPipe(self.tracked, 2, loss_fn=nn.functional.mse_loss)

    def backward(self, inputs):
        self.schedule.step(inputs) if self.index == 0 else self.schedule.step(target=torch.zeros_like(inputs))


# By the number of ranks.
LAYOUTS = {
    1: [Trainee],
    2: [ddp, fsdp, tensor_parallel, Pipeline],
    3: [zero, fsdp],
    4: [hsdp, fsdp_over_tensor_parallel, irregular_mesh, Pipeline],
}


def trainee_in(layout, seed):
    torch.manual_seed(seed)
    return layout(Network())
