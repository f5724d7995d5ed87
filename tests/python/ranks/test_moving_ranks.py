"""What DCP and torch.save wrote resumes in every layout."""

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from jobs import run_ranks
from layouts import LAYOUTS, Pipeline, Trainee, fsdp, trainee_in
from runs import assert_same, config
from torch.distributed.checkpoint.state_dict import StateDictOptions, get_state_dict

import cairn


def train_and_save_with_dcp():
    """Gives the states at steps 10 and 20."""
    trainee = trainee_in(fsdp, seed=0)
    for step in range(10):
        trainee.step(step)
    model, optimizer = get_state_dict(trainee.model, trainee.optimizer)
    dcp.save({"app": {"model": model, "optim": optimizer}}, checkpoint_id="nested")
    flat = StateDictOptions(flatten_optimizer_state_dict=True)
    model, optimizer = get_state_dict(trainee.model, trainee.optimizer, options=flat)
    dcp.save(model | {"optimizer": optimizer, "train_state": {"step": 10}}, checkpoint_id="flat")
    saved = trainee.state()
    for step in range(10, 20):
        trainee.step(step)
    return saved, trainee.state()


def move(source, layout, stop=10):
    trainee = trainee_in(layout, seed=1)
    folder = f"{source}-{layout.__name__}-{dist.get_world_size()}-{stop}"
    with cairn.Checkpointer(config(folder, resume={"from": source})) as checkpoints:
        checkpoints.track("default", trainee.tracked, trainee.optimizer)
        assert checkpoints.resume().step == 10
        for step in range(10, stop):
            trainee.step(step)
            checkpoints.end_step()
    return trainee.state()


def move_into_every_layout():
    states = []
    for layout in LAYOUTS[dist.get_world_size()]:
        states += [(source, move(source, layout)) for source in ("nested", "flat")]
        if layout is Pipeline:
            with pytest.raises(cairn.MismatchError, match="only by position, and has 10 where the tracked one has 5"):
                move("old.pt", layout)
        else:
            states.append(("old.pt", move("old.pt", layout)))
    return states


def seed_after_moving():
    generator = torch.Generator().manual_seed(100 + dist.get_rank())
    with cairn.Checkpointer({"resume": {"from": "old.pt"}}) as checkpoints:
        checkpoints.track("noise", generator)
        checkpoints.resume()
    return generator.initial_seed()


def save_and_move():
    assert seed_after_moving() == [7, 101][dist.get_rank()]
    saved, unmoved = train_and_save_with_dcp()
    assert_same(move("nested", fsdp, stop=20), unmoved)
    return saved, move_into_every_layout()


def test_fsdp_moves_from_dcp_to_the_bit_and_every_layout_takes_the_files():
    plain = trainee_in(Trainee, seed=0)
    for step in range(10):
        plain.step(step)
    state = {"model": plain.model.state_dict(), "optimizer": plain.optimizer.state_dict()}
    torch.save(state | {"noise": torch.Generator().manual_seed(7).get_state()}, "old.pt")

    saved, on_two = zip(*run_ranks(2, save_and_move), strict=True)
    expected = {"nested": saved[0], "flat": saved[0], "old.pt": plain.state()}
    for ranks in (on_two, run_ranks(3, move_into_every_layout)):
        for results in zip(*ranks, strict=True):
            # A pipeline stage has only its own tensors, and a rank under ZeRO only some slots.
            for source, state in results:
                assert_same(state, {key: expected[source][key] for key in state})
            assert {key for _, state in results for key in state} == set(expected[results[0][0]])
