"""What differs from rank to rank, and what goes wrong on only some."""

import logging.handlers
import random

import numpy
import pytest
import torch
import torch.distributed as dist
from jobs import run_ranks
from layouts import Network, ddp, fsdp, shard, trainee_in, whole, zero
from runs import assert_same, config, seed_everything, stored_keys
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Shard, distribute_tensor

import cairn


def draw():
    return torch.rand(()).item(), numpy.random.rand(), random.random()


def resume_own_state(seed):
    rank = dist.get_rank()
    seed_everything(seed + rank)
    norm = nn.BatchNorm1d(2)
    norm(torch.randn(3, 2))
    own = {"rank": seed + rank, "replay": torch.arange(seed + rank + 1)}
    own["by rank"] = {rank: torch.ones(1)}
    with cairn.Checkpointer(config() if seed == 0 else {"resume": {"from": "run/state"}}) as checkpoints:
        checkpoints.track("default", norm)
        checkpoints.track("own", own)
        checkpoints.resume()
    return draw(), norm.running_mean, own


def test_each_rank_gets_its_own_state_back_and_a_new_one_gets_its_own_random_numbers():
    saved = run_ranks(2, resume_own_state, 0)
    grown = run_ranks(3, resume_own_state, 50)
    assert_same(grown[:2], saved)
    assert_same(grown[2][1:], saved[0][1:])
    assert len({number for numbers, *_ in grown for number in numbers}) == 9
    assert_same(run_ranks(1, resume_own_state, 50), saved[:1])


def resume_average(layout, seed):
    trainee = trainee_in(layout, seed)
    average = {name: parameter.detach() * 2 for name, parameter in trainee.model.named_parameters()}
    with cairn.Checkpointer(config()) as checkpoints:
        checkpoints.track("ema", average, replicated=True)
        checkpoints.resume()
        checkpoints.end_step()
    assert {isinstance(tensor, DTensor) for tensor in average.values()} == {layout is fsdp}
    return {name: whole(tensor) for name, tensor in average.items()}


def test_an_average_of_the_weights_is_stored_once_and_follows_the_layout():
    saved = run_ranks(2, resume_average, ddp, 0)[0]
    assert stored_keys() == sorted(saved)
    assert_same(run_ranks(3, resume_average, fsdp, 1), [saved] * 3)
    assert_same(run_ranks(2, resume_average, ddp, 2), [saved] * 2)


def train(layout, steps, folder, make_optimizer=None):
    trainee = trainee_in(layout, seed=0)
    if make_optimizer:
        trainee.optimizer = make_optimizer(trainee.model.parameters())
    scheduler = torch.optim.lr_scheduler.StepLR(trainee.optimizer, 1, 0.5)
    with cairn.Checkpointer(config(folder)) as checkpoints:
        checkpoints.track("default", trainee.tracked, trainee.optimizer)
        checkpoints.track("schedule", scheduler)
        start = checkpoints.resume().step
        if start > 0 and make_optimizer is Factored:
            assert trainee.optimizer.placements() == [(Shard(0),)] * 4
        for step in range(start, steps):
            trainee.step(step)
            scheduler.step()
            # After a forward pass with no backward one, FSDP2 leaves gathered parameters in the root module.
            with torch.no_grad():
                trainee.module(torch.ones(1, 5))
            checkpoints.end_step()
    return trainee.state()


class Factored(torch.optim.Optimizer):
    """As in Adafactor, its state has another shape than the parameter. Here it is sharded all the same."""

    def __init__(self, parameters):
        super().__init__(parameters, {"lr": 0.01})

    @torch.no_grad()
    def step(self):
        for parameter in self.param_groups[0]["params"]:
            state = self.state[parameter]
            if parameter.ndim == 2 and len(parameter) > 1:
                state["rows"] = state.get("rows", 1) + parameter.grad.square().sum(1, keepdim=True)
                parameter.sub_(parameter.grad / state["rows"], alpha=self.param_groups[0]["lr"])

    def placements(self):
        return [state["rows"].placements for state in self.state.values() if state]


def unsharded_root(model):
    trainee = fsdp(model)
    trainee.model.set_reshard_after_forward(False)
    return trainee


def resume_with_schedules():
    for index, (layout, optimizer) in enumerate([(zero, None), (unsharded_root, None), (fsdp, Factored)]):
        train(layout, 2, f"broken-{index}", optimizer)
        assert_same(train(layout, 4, f"broken-{index}", optimizer), train(layout, 4, f"unbroken-{index}", optimizer))


def test_zero_and_fsdp_resume_exactly_with_a_schedule_and_evaluations():
    run_ranks(2, resume_with_schedules)


class OnOneReplica(torch.optim.Optimizer):
    """As in Muon, each parameter has one rank that keeps its state and sends the update to the others."""

    def __init__(self, parameters):
        super().__init__(parameters, {"lr": 0.01})

    @torch.no_grad()
    def step(self):
        for index, parameter in enumerate(self.param_groups[0]["params"]):
            owner = index % dist.get_world_size()
            if owner == dist.get_rank():
                self.state[parameter]["momentum"] = self.state[parameter].get("momentum", 0) + parameter.grad
                parameter.sub_(self.state[parameter]["momentum"], alpha=0.01)
            dist.broadcast(parameter, owner)


def resume_twice():
    for steps in (1, 2):
        train(ddp, steps, "broken", OnOneReplica)
    assert_same(train(ddp, 3, "broken", OnOneReplica), train(ddp, 3, "unbroken", OnOneReplica))


def resume_on_more_ranks():
    with pytest.raises(cairn.MismatchError, match="on only some ranks, and so needs the same layout"):
        train(ddp, 4, "broken", OnOneReplica)


def test_an_optimizer_that_shares_out_its_own_state_never_gets_stale_copies():
    run_ranks(2, resume_twice)
    run_ranks(3, resume_on_more_ranks)


class Counting(nn.Linear):
    count = 0

    def get_extra_state(self):
        return {"count": self.count}

    def set_extra_state(self, state):
        self.count = state["count"]


def resume_stages(names, count):
    model = nn.ModuleDict({name: Counting(1, 1) for name in names[dist.get_rank()]})
    for layer in model.values():
        layer.count = count + dist.get_rank()
    with cairn.Checkpointer(config()) as checkpoints:
        checkpoints.track("default", model)
        checkpoints.resume()
    return [layer.count for layer in model.values()]


def test_extra_state_follows_its_layer_to_another_stage():
    run_ranks(2, resume_stages, ["a", "b"], 10)
    assert run_ranks(2, resume_stages, ["b", "a"], 0) == [[11], [10]]


def skip_an_update_on_one_rank():
    trainee = trainee_in(ddp, seed=0)
    trainee.optimizer.param_groups[0]["lr"] = 0
    with cairn.Checkpointer(config(mode="overlap", every={"steps": 9}, staging_limit=64)) as checkpoints:
        checkpoints.track("default", trainee.tracked, trainee.optimizer)
        for step in range(checkpoints.resume().step, 10):
            trainee.step(step) if step < 9 or dist.get_rank() == 0 else trainee.backward(torch.ones(1, 5))
            checkpoints.end_step()


def test_a_rank_may_skip_an_update_that_the_others_make():
    run_ranks(2, skip_an_update_on_one_rank)


def save_uneven_cuts():
    mesh = init_device_mesh("cpu", (2, 2))
    source = torch.arange(35.0).reshape(5, 7)
    cuts = {"twice": [Shard(0), Shard(0)], "across": [Shard(1), Shard(0)], "last": [Shard(-1), Shard(1)]}
    model = nn.ParameterDict({name: distribute_tensor(source, mesh, cut) for name, cut in cuts.items()})
    named = init_device_mesh("cpu", (2, 2), mesh_dim_names=("data", "tensor"))
    model["strided"] = distribute_tensor(torch.arange(42.0).reshape(6, 7), named["tensor"], [Shard(0)])
    fully_shard_only(model, "strided", named["data"])
    with cairn.Checkpointer(config()) as checkpoints:
        checkpoints.track("default", model)
        with pytest.raises(cairn.UsageError, match=r"'sum'\['it'\] has the placements.*Redistribute"):
            checkpoints.track("sum", {"it": DTensor.from_local(source, mesh, [Partial(), Partial()])})
        checkpoints.resume()


def fully_shard_only(model, name, mesh):
    holder = nn.Module()
    holder.weight = model[name]
    model[name] = fully_shard(holder, mesh=mesh).weight


def test_uneven_cuts_along_several_axes_are_put_together_again():
    run_ranks(4, save_uneven_cuts)
    source = torch.arange(35.0).reshape(5, 7)
    expected = {"twice": source, "across": source, "last": source, "strided": torch.arange(42.0).reshape(6, 7)}
    assert_same(cairn.load_weights("run/state"), expected)


def warnings_of_a_step(make_model):
    records = logging.handlers.BufferingHandler(100)
    logging.getLogger("cairn").addHandler(records)
    with cairn.Checkpointer({}) as checkpoints:
        checkpoints.track("default", make_model())
        checkpoints.resume()
        checkpoints.end_step()
    return [record.getMessage() for record in records.buffer]


def warnings_of_replicas_and_of_stages():
    def replica():
        torch.manual_seed(0)
        return shard(Network(), init_device_mesh("cpu", (2,)))

    def stage_numbered_from_zero():
        torch.manual_seed(dist.get_rank())
        return nn.Sequential(nn.Linear(3, 3), *(nn.LayerNorm(3) for _ in range(4)))

    return warnings_of_a_step(replica), warnings_of_a_step(stage_numbered_from_zero)


def test_stages_that_use_the_same_names_are_warned_of():
    (replicas, stages), on_rank_one = run_ranks(2, warnings_of_replicas_and_of_stages)
    assert (replicas, on_rank_one) == ([], ([], []))
    assert stages[0].startswith("ranks 0 and 1 have different values of default/0.weight")


def fail_on_rank_one():
    values = {}
    with cairn.Checkpointer(config()) as checkpoints:
        checkpoints.track("values", values)
        checkpoints.resume()
        values["it"] = print if dist.get_rank() == 1 else 1
        with pytest.raises(cairn.UsageError, match=r"rank 1: the state of 'values'\['it'\]"):
            checkpoints.save()
        values.clear()
        assert checkpoints.end_step(stop=dist.get_rank() == 1).stop


def test_one_ranks_failure_or_stop_reaches_all():
    run_ranks(2, fail_on_rank_one)


def leave_on_rank_one():
    def loop():
        with cairn.Checkpointer(config()) as checkpoints:
            checkpoints.resume()
            if dist.get_rank() == 1:
                raise ZeroDivisionError
            checkpoints.end_step()

    expected = (ZeroDivisionError, None) if dist.get_rank() == 1 else (cairn.Error, "lost contact with rank")
    with pytest.raises(expected[0], match=expected[1]):
        loop()
    # The rank that left is still alive, so only its hanging up can have freed the others.
    dist.barrier()


def test_a_rank_that_leaves_its_block_frees_the_others():
    run_ranks(3, leave_on_rank_one)


def fail_on_rank_one_after_an_overlapped_save():
    trainee = trainee_in(ddp, seed=0)

    def loop():
        with cairn.Checkpointer(config(mode="overlap", every={"steps": 1})) as checkpoints:
            checkpoints.track("default", trainee.tracked, trainee.optimizer)
            checkpoints.resume()
            checkpoints.end_step()
            # As in an all-reduce of gradients, rank 0 waits for a rank that is leaving.
            if dist.get_rank() == 0:
                dist.barrier()
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        loop()
    if dist.get_rank() == 1:
        dist.barrier()


def test_a_rank_that_fails_does_not_wait_for_an_overlapped_save_that_needs_the_others():
    run_ranks(2, fail_on_rank_one_after_an_overlapped_save)


def track_several_stages():
    stages = [Network(), Network()]
    del stages[0].blocks["b"], stages[1].blocks["a"]
    optimizers = [torch.optim.AdamW(stage.parameters()) for stage in stages]
    stages[1](stages[0](torch.ones(5))).sum().backward()
    for optimizer in optimizers:
        optimizer.step()
    with cairn.Checkpointer(config()) as checkpoints:
        checkpoints.track("default", stages, optimizers)
        checkpoints.resume()
    return optimizers[1].state[stages[1].blocks["b"].gain]


def test_a_rank_with_several_stages_saves_one_model():
    saved = track_several_stages()
    model = Network()
    optimizer = torch.optim.AdamW(model.parameters())
    with cairn.Checkpointer(config()) as checkpoints:
        checkpoints.track("default", model, optimizer)
        checkpoints.resume()
    assert_same(optimizer.state[model.blocks["b"].gain], saved)
