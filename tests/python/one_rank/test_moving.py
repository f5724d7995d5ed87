"""A run goes on from what torch.save wrote, as docs/moving.md says."""

import argparse
import logging
import textwrap
from pathlib import Path

import numpy
import pytest
import torch
from runs import assert_same, config, program, steps_in
from test_manual import code_in
from torch import nn

import cairn


class Loop:
    """A plain PyTorch loop. Two of its layers have the same shape, and one parameter gets no gradient."""

    def __init__(self, seed, make=torch.optim.AdamW, dropout=0.0):
        torch.manual_seed(seed)
        self.model = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Dropout(dropout), nn.Linear(6, 6))
        self.model.append(nn.Linear(6, 6)).register_parameter("unused", nn.Parameter(torch.randn(3)))
        matrices = [one for one in self.model.parameters() if one.ndim > 1]
        others = [one for one in self.model.parameters() if one.ndim == 1]
        self.optimizer = make([{"params": matrices[::-1]}, {"params": others, "lr": 0.02}], lr=0.01)
        self.scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(self.optimizer, 30)

    def step(self, step):
        self.optimizer.zero_grad()
        self.model(torch.randn(5, 4, generator=torch.Generator().manual_seed(step))).square().mean().backward()
        self.optimizer.step()
        self.scheduler.step()

    def run(self, start, stop):
        for step in range(start, stop):
            self.step(step)
        return self

    def state(self):
        return {name: getattr(self, name).state_dict() for name in ("model", "optimizer", "scheduler")}

    def resume(self, source="old.pt", **resume):
        with cairn.Checkpointer({"resume": {"from": source, **resume}}) as checkpoints:
            checkpoints.track("default", self.model, self.optimizer)
            checkpoints.track("schedule", self.scheduler)
            return checkpoints.resume()


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.INFO, "cairn")
    return caplog


def test_a_loop_that_moves_as_the_manual_says_ends_on_the_bits_of_one_that_never_moved():
    Path("run.toml").write_text(textwrap.dedent(code_in("docs/moving.md", "toml")))
    guide = {}
    exec(textwrap.dedent(code_in("docs/moving.md", "python")), guide)
    old = Loop(0, dropout=0.3).run(0, 10)
    torch.save(old.state() | {"step": 10, "rng_state": torch.get_rng_state()}, "old.pt")
    old.run(10, 20)

    # The first job dies before it has saved.
    with pytest.raises(ZeroDivisionError):
        first = Loop(2, dropout=0.3)
        guide["train"](first.model, first.optimizer, first.scheduler, lambda step: 1 / 0, 20)
    for stop in (15, 20):
        moved = Loop(1, dropout=0.3)
        guide["train"](moved.model, moved.optimizer, moved.scheduler, moved.step, stop)
        Path("old.pt").unlink(missing_ok=True)
    assert_same(moved.state(), old.state())
    assert steps_in("runs/moved/recovery") == [15, 20]


@pytest.mark.parametrize(
    "make",
    [
        lambda groups, lr: torch.optim.SGD(groups, lr, momentum=0.9),
        lambda groups, lr: torch.optim.Adam(groups, lr, betas=(0.8, 0.9), amsgrad=True),
        lambda groups, lr: torch.optim.RMSprop(groups, lr, centered=True, momentum=0.5),
        torch.optim.Adafactor,
        torch.optim.Adagrad,
        torch.optim.NAdam,
        torch.optim.Rprop,
    ],
)
def test_other_optimizers_go_on_exactly(make):
    old = Loop(0, make).run(0, 3)
    torch.save(old.state() | {"iteration": 3}, "old.pt")
    moved = Loop(1, make)
    assert moved.resume().step == 3
    assert_same(moved.run(3, 6).state(), old.run(3, 6).state())


def test_the_files_settings_replace_the_programs():
    old = Loop(0, lambda groups, lr: torch.optim.AdamW(groups, lr, betas=(0.5, 0.6), weight_decay=0.3)).run(0, 3)
    torch.save(old.state(), "old.pt")
    moved = Loop(1)
    moved.resume()
    assert_same(moved.state(), old.state())


def test_counts_of_steps_that_are_plain_numbers_become_tensors():
    old = Loop(0).run(0, 3)
    state = old.state()
    state["optimizer"]["state"] = {key: slots | {"step": 3} for key, slots in state["optimizer"]["state"].items()}
    torch.save(state, "old.pt")
    moved = Loop(1)
    assert moved.resume().step == 3
    assert_same(moved.state(), old.state())


def test_a_folder_of_files_and_a_conversion_serve_as_the_one_file_does():
    old = Loop(0).run(0, 3)
    torch.save(old.state(), "old.pt")
    Path("old").mkdir()
    for name, state in old.state().items():
        torch.save(state, f"old/{name}.pt")
    program("convert", "old.pt", "converted", "--plugin", "zero_sharded")
    for source in ("old", "converted"):
        moved = Loop(1)
        assert moved.resume(source).step == 3
        assert_same(moved.state(), old.state())


@pytest.mark.parametrize(
    ("counters", "progress", "said"),
    [
        ({}, (4, 0), "step 4 from the optimizer's count"),
        ({"step": 3}, (4, 0), "'step' is 3, the index of the last one"),
        ({"step": 1, "global_step": torch.tensor(8), "epoch": 2}, (8, 2), "epoch 2 from 'epoch'"),
        ({"train_state": {"step": 8}}, (8, 0), "from 'train_state.step'"),
        ({"step": 1}, (1, 0), "its optimizer has made 4 updates"),
        ({"step": -1, "epoch": 0.5}, (4, 0), "takes them: step, epoch"),
    ],
)
def test_the_log_says_where_the_counters_came_from(log, counters, progress, said):
    torch.save(Loop(0).run(0, 4).state() | counters, "old.pt")
    start = Loop(1).resume()
    assert (start.step, start.epoch) == progress
    assert said in log.text


def test_a_file_that_counts_nothing_starts_at_step_0_and_says_so(log):
    torch.save(Loop(0, torch.optim.SGD).run(0, 4).state(), "old.pt")
    assert Loop(1, torch.optim.SGD).resume().step == 0
    assert "does not say how many steps" in log.text


def test_what_nothing_takes_is_named(log):
    others = {"args": argparse.Namespace(lr=1), "best_loss": 0.5, "ema": {"weight": torch.ones(2)}}
    torch.save(Loop(0).run(0, 1).state() | others, "old.pt")
    Loop(1).resume()
    assert "nothing that is tracked takes them: args, best_loss, ema\n" in log.text


def regrouped(state):
    groups = state["optimizer"]["param_groups"]
    groups[1]["params"].insert(0, groups[0]["params"].pop())


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (regrouped, r"has 2 \+ 7 where the tracked one has 3 \+ 6"),
        (
            lambda state: state["optimizer"]["param_groups"][0]["params"].reverse(),
            r"state.2.exp_avg has the shape \[6, 4\], but would go to 4.weight",
        ),
        (
            lambda state: state.update(optimizer=Loop(0, torch.optim.SGD).run(0, 1).state()["optimizer"]),
            "it is no AdamW, since it has dampening, momentum in place of beta1",
        ),
        (lambda state: state["optimizer"]["state"][0].update(odd=argparse.Namespace()), "argparse.Namespace"),
        (lambda state: state["optimizer"]["state"].update({99: {}}), "belongs to none of its parameters"),
        (lambda state: state.update(twin=state["optimizer"]), "could be 'optimizer' or 'twin'"),
        (lambda state: state.pop("optimizer"), '(?s)the optimizer of default is missing.*resume.mode = "weights"'),
        (
            lambda state: state.update(scheduler={"last_epoch": 1, "gamma": 2}),
            "(?s)the state of 'schedule' is missing.*Nothing has taken these keys of it: scheduler",
        ),
        (lambda state: state.update(schedule={"last_epoch": 1, "gamma": 2}), "'schedule' is of another kind"),
    ],
)
def test_what_does_not_fit_is_named_and_nothing_is_loaded(change, said):
    state = Loop(0).run(0, 1).state()
    change(state)
    torch.save(state, "old.pt")
    moved = Loop(1)
    with pytest.raises(cairn.MismatchError, match=said):
        moved.resume()
    assert_same(moved.state(), Loop(1).state())


def test_the_advice_for_a_missing_part_works():
    old = Loop(0).run(0, 2)
    torch.save({"model": old.model.state_dict(), "optimizer": old.optimizer.state_dict()}, "old.pt")
    moved = Loop(1)
    assert moved.resume(partial=True).step == 2
    assert_same(moved.state(), old.state() | {"scheduler": Loop(1).scheduler.state_dict()})
    moved = Loop(1)
    assert moved.resume(mode="weights").step == 0
    assert_same(moved.state(), Loop(1).state() | {"model": old.model.state_dict()})


def test_names_in_the_groups_win_over_positions():
    def adamw(model, order):
        return torch.optim.AdamW(list(model.named_parameters())[::order])

    old, moved = Loop(0), Loop(1)
    old.optimizer, moved.optimizer = adamw(old.model, 1), adamw(moved.model, -1)
    old.scheduler.step = lambda: None
    old.run(0, 2)
    torch.save({"model": old.model.state_dict(), "optimizer": old.optimizer.state_dict()}, "old.pt")
    moved.resume(partial=True)
    for ours, theirs in zip(moved.model.parameters(), old.model.parameters(), strict=True):
        assert_same(moved.optimizer.state[ours], old.optimizer.state[theirs])


def test_models_and_their_optimizers_are_told_apart_by_their_keys():
    old = {"actor": Loop(0).run(0, 2), "critic": Loop(1).run(5, 7)}
    state = {name: loop.model.state_dict() for name, loop in old.items()}
    torch.save(state | {f"{name}_optimizer": old[name].optimizer.state_dict() for name in reversed(old)}, "old.pt")
    moved = {name: Loop(2) for name in old}
    with cairn.Checkpointer({"resume": {"from": "old.pt"}}) as checkpoints:
        for name, loop in moved.items():
            checkpoints.track(name, loop.model, loop.optimizer)
        assert checkpoints.resume().step == 2
    for name, loop in moved.items():
        assert_same(loop.state() | {"scheduler": 0}, old[name].state() | {"scheduler": 0})


class Counting(nn.Linear):
    calls = 0

    def get_extra_state(self):
        return {"calls": self.calls, "seen": torch.full((2,), self.calls)}

    def set_extra_state(self, state):
        self.calls = state["calls"] + int(state["seen"][0])


def test_ties_extra_state_a_second_model_and_objects_with_tensors_are_restored():
    def network():
        model = nn.Sequential(Counting(3, 3), nn.Linear(3, 3))
        model[1].weight = model[0].weight
        return model, torch.optim.Adam(model.parameters()), nn.Linear(3, 1)

    model, optimizer, average = network()
    model(torch.ones(3)).sum().backward()
    optimizer.step()
    model[0].calls = 4
    history = {"losses": [torch.ones(2), 0.5], "best": (1, "a"), "counts": numpy.arange(3)}
    generator = numpy.random.default_rng(1)
    wrapped = {f"module.{name}": value for name, value in model.state_dict().items()}
    state = {"state_dict": wrapped, "optimizer_states": [optimizer.state_dict()], "ema": average.state_dict()}
    torch.save(state | {"history": history, "noise": generator.bit_generator.state}, "old.pt")

    moved, moved_history, moved_generator = network(), {}, numpy.random.default_rng(2)
    with cairn.Checkpointer(config(resume={"from": "old.pt"})) as checkpoints:
        checkpoints.track("default", moved[0], moved[1])
        checkpoints.track("ema", moved[2])
        checkpoints.track("history", moved_history)
        checkpoints.track("noise", moved_generator)
        checkpoints.resume()
    assert moved[0][0].calls == 8
    assert_same(list(moved[0].parameters()), list(model.parameters()))
    assert_same([one.state_dict() for one in moved[1:]], [optimizer.state_dict(), average.state_dict()])
    assert_same(moved_history, history)
    assert moved_generator.random() == generator.random()


def test_a_flipped_bit_stops_the_resume_and_the_file_stays():
    old = Loop(0).run(0, 2)
    torch.save(old.state(), "old.pt")
    data = bytearray(Path("old.pt").read_bytes())
    data[data.index(old.optimizer.state[old.model[3].weight]["exp_avg"].numpy().tobytes()) + 9] ^= 1
    Path("old.pt").write_bytes(data)
    with pytest.raises(cairn.DamagedError, match=r"old\.pt"):
        Loop(1).resume()
    assert Path("old.pt").read_bytes() == data
