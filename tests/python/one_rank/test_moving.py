"""A run goes on from what torch.save wrote, as docs/moving.md says."""

import argparse
import collections
import functools
import logging
import re
import textwrap
from pathlib import Path

import numpy
import pytest
import torch
import torch.distributed.checkpoint as dcp
from runs import SOURCE_DIR, assert_same, config, program, resume, steps_in
from safetensors.torch import save_file
from test_manual import code_in
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict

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
def guide():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (SOURCE_DIR / "docs/moving.md").read_text(), re.DOTALL):
        exec(textwrap.dedent(block), names)
    return names


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.INFO, "cairn")
    return caplog


def test_a_loop_that_moves_as_the_manual_says_ends_on_the_bits_of_one_that_never_moved(guide):
    Path("run.toml").write_text(textwrap.dedent(code_in("docs/moving.md", "toml")))
    old = Loop(0, dropout=0.3).run(0, 10)
    torch.save(old.state() | {"step": 10, "rng_state": torch.get_rng_state()}, "old.pt")
    old.run(10, 20)

    # The first job dies before it has saved.
    first = Loop(2, dropout=0.3)
    with pytest.raises(ZeroDivisionError):
        guide["train"](first.model, first.optimizer, first.scheduler, lambda step: 1 / 0, 20)
    for stop in (15, 20):
        moved = Loop(1, dropout=0.3)
        guide["train"](moved.model, moved.optimizer, moved.scheduler, moved.step, stop)
        Path("old.pt").unlink(missing_ok=True)
    assert_same(moved.state(), old.state())
    assert steps_in("runs/moved/recovery") == [15, 20]

    torch.save(old.state(), "old.pt")
    commands = [line.split("#")[0].split()[1:] for line in code_in("docs/moving.md", "sh").splitlines()]
    assert [program(*command) for command in commands][1].count("identical") == 1


def test_safetensors_beside_an_optimizer_resume_once_they_are_joined_as_the_manual_says(guide):
    old = Loop(0).run(0, 3)
    Path("old").mkdir()
    save_file(old.model.state_dict(), "old/model.safetensors")
    for name in ("optimizer", "scheduler"):
        torch.save(old.state()[name], f"old/{name}.pt")
    moved = Loop(1)
    with pytest.raises(cairn.UsageError, match=r"another trainer's state \(optimizer.pt, scheduler.pt\)"):
        moved.resume("old")
    guide["join"]("old")
    assert moved.resume().step == 3
    assert_same(moved.state(), old.state())


@pytest.mark.filterwarnings("ignore:torch.distributed is disabled")
def test_dcp_keeps_a_schedulers_milestones_and_its_own_update_is_not_counted_as_a_step(log):
    old, moved = Loop(0), Loop(1)
    for loop in (old, moved):
        loop.scheduler = torch.optim.lr_scheduler.MultiStepLR(loop.optimizer, [5, 8])
    get_state_dict(old.model, old.optimizer)
    model, optimizer = get_state_dict(old.run(0, 3).model, old.optimizer)
    dcp.save({"model": model, "optim": optimizer, "lr": old.scheduler.state_dict(), "step": 3}, checkpoint_id="old")
    assert moved.resume("old").step == 3
    assert "has made 4 updates. The run is at step 3" in log.text
    assert_same(moved.run(3, 10).state(), old.run(3, 10).state())


@pytest.mark.filterwarnings("ignore:torch.distributed is disabled")
def test_parameters_that_the_stored_optimizer_lacks_are_named(log):
    old = Loop(0)
    model, optimizer = get_state_dict(old.model, torch.optim.AdamW(old.model[4].parameters()))
    dcp.save({"model": model, "optim": optimizer}, checkpoint_id="old")
    Loop(1).resume("old", partial=True)
    assert "start with no state: 3.weight, 0.weight" in log.text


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


@pytest.mark.parametrize(
    ("kind", "settings"),
    [(torch.optim.AdamW, {"betas": (0.5, 0.6)}), (torch.optim.RAdam, {"decoupled_weight_decay": True})],
)
def test_the_files_settings_replace_the_programs(kind, settings):
    old = Loop(0, lambda groups, lr: kind(groups, lr, weight_decay=0.3, **settings)).run(0, 3)
    torch.save(old.state(), "old.pt")
    moved = Loop(1, kind)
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


def test_a_model_folders_config_comes_along_whatever_the_model_is_called():
    old, moved = Loop(0).run(0, 3), Loop(1)
    Path("old").mkdir()
    Path("old/config.json").write_text('{"model_type": "toy"}')
    torch.save(old.model.state_dict(), "old/pytorch_model.bin")
    torch.save(old.optimizer.state_dict(), "old/optimizer.pt")
    with cairn.Checkpointer(config(resume={"from": "old"})) as checkpoints:
        checkpoints.track("net", moved.model, moved.optimizer)
        assert checkpoints.resume().step == 3
        checkpoints.save()
    assert "toy" in Path("run/state/latest/cairn/attachments/net/config.json").read_text()


@pytest.mark.parametrize(
    ("counters", "progress", "said"),
    [
        ({}, (4, 0), "step 4 from the optimizer's count"),
        ({"step": 3}, (4, 0), "taken for the index of the last finished step"),
        ({"global_step": 3}, (3, 0), "The run is at step 3"),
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


def test_a_file_that_counts_no_steps_starts_at_step_0_and_says_so(log):
    torch.save(Loop(0, torch.optim.SGD).run(0, 4).state() | {"epoch": 30}, "old.pt")
    start = Loop(1, torch.optim.SGD).resume()
    assert (start.step, start.epoch) == (0, 30)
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
        (lambda state: state.update(schedule={"last_epoch": 1, "_schedulers": []}), "has _schedulers in place of"),
        (lambda state: state.update(schedule={}), "'schedule' is empty"),
        (lambda state: state["scheduler"].update(T_max=collections.deque([Path.cwd])), "which Cairn does not read"),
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


def resume_all(loops):
    with cairn.Checkpointer({"resume": {"from": "old.pt"}}) as checkpoints:
        for name, loop in loops.items():
            checkpoints.track(name, loop.model, loop.optimizer)
        return checkpoints.resume()


@pytest.mark.parametrize(
    ("name", "model_key", "optimizer_key"),
    [("{}", "{}", "{}_optimizer"), ("model{}", "model{}_state_dict", "optimizer{}_state_dict")],
)
def test_models_and_their_optimizers_are_told_apart_by_their_keys(name, model_key, optimizer_key):
    loops = {"A": Loop(0).run(0, 2), "B": Loop(1).run(5, 7)}
    state = {model_key.format(letter): loop.model.state_dict() for letter, loop in loops.items()}
    torch.save(state | {optimizer_key.format(one): loops[one].optimizer.state_dict() for one in "BA"}, "old.pt")
    old = {name.format(letter): loop for letter, loop in loops.items()}
    moved = {name: Loop(2) for name in old}
    assert resume_all(moved).step == 2
    for name, loop in moved.items():
        assert_same(loop.state() | {"scheduler": 0}, old[name].state() | {"scheduler": 0})


@pytest.mark.parametrize(
    ("keys", "said"), [(["critic_optimizer"], "the optimizer of actor is missing"), (["0", "1"], "could be '0' or '1'")]
)
def test_an_optimizer_is_not_given_to_a_twin_on_a_guess(keys, said):
    old = Loop(0).run(0, 1)
    models = dict.fromkeys(("actor", "critic"), old.model.state_dict())
    torch.save(models | dict.fromkeys(keys, old.optimizer.state_dict()), "old.pt")
    with pytest.raises(cairn.MismatchError, match=said):
        resume_all({name: Loop(1) for name in models})


def test_a_module_takes_the_keys_of_its_children():
    def network():
        model = nn.ModuleDict({"encoder": nn.Linear(2, 2), "decoder": nn.Linear(2, 2)})
        return model, torch.optim.Adam(model.parameters())

    model, optimizer = network()
    model.decoder(model.encoder(torch.ones(2))).sum().backward()
    optimizer.step()
    torch.save({name: part.state_dict() for name, part in [*model.items(), ("optimizer", optimizer)]}, "old.pt")
    moved = network()
    assert resume(*moved, settings={"resume": {"from": "old.pt"}}).step == 1
    assert_same([part.state_dict() for part in moved], [model.state_dict(), optimizer.state_dict()])


def test_a_chosen_part_wins_over_the_key_of_the_models_name():
    torch.save({"model": Loop(0).model.state_dict(), "ema": Loop(1).model.state_dict()}, "old.pt")
    model = Loop(2).model
    with cairn.Checkpointer({"resume": {"from": "old.pt#ema"}}) as checkpoints:
        checkpoints.track("model", model)
        checkpoints.resume()
    assert_same(model.state_dict(), Loop(1).model.state_dict())


def test_timms_keys_give_two_models_and_plain_values():
    old = {"state_dict": Loop(0).model.state_dict(), "state_dict_ema": Loop(1).model.state_dict(), "metric": 0.75}
    torch.save(old, "old.pt")
    model, average, values = Loop(2).model, Loop(2).model, {"metric": 0}
    with cairn.Checkpointer({"resume": {"from": "old.pt"}}) as checkpoints:
        for name, tracked in {"model": model, "ema": average, "values": values}.items():
            checkpoints.track(name, tracked)
        checkpoints.resume()
    assert_same({"state_dict": model.state_dict(), "state_dict_ema": average.state_dict(), **values}, old)


@pytest.mark.parametrize("mode", ["train", "weights"])
def test_a_load_that_would_take_nothing_fails_even_if_partial_and_a_part_takes_off_the_prefix(mode):
    old = Loop(0).run(0, 2)
    wrapped = nn.ModuleDict({"net": old.model, "teacher": nn.Linear(1, 1)}).state_dict()
    torch.save(old.state() | {"model": wrapped}, "old.pt")
    moved = Loop(1)
    with pytest.raises(cairn.MismatchError, match=r"(?s)none of the model's names.*PATH#KEY\.PREFIX"):
        moved.resume(mode=mode, partial=True)
    moved.resume("old.pt#model.net", mode=mode)
    assert_same(moved.model.state_dict(), old.model.state_dict())


def test_a_long_list_or_a_deep_one_is_named_and_stops_nothing(log):
    deep = functools.reduce(lambda inner, _: {"a": inner}, range(40), 0)
    torch.save(Loop(0).run(0, 1).state() | {"losses": [0.5] * 100_001, "deep": deep}, "old.pt")
    assert Loop(1).resume().step == 1
    assert "too long at losses" in log.text
    assert "takes them: losses, deep" in log.text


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
        return model, torch.optim.Adam(model.parameters()), nn.Sequential(Counting(3, 1))

    model, optimizer, average = network()
    model(torch.ones(3)).sum().backward()
    optimizer.step()
    model[0].calls = 4
    history = {"losses": [torch.ones(2), 0.5], "best": (1, "a"), "counts": numpy.arange(3)}
    generator = numpy.random.default_rng(1)
    wrapped = {f"module.{name}": value for name, value in model.state_dict().items()}
    state = {"state_dict": wrapped, "optimizer_states": [optimizer.state_dict()], "ema": average.state_dict()}
    state["order"], order = torch.Generator().manual_seed(5).get_state(), torch.Generator()
    torch.save(state | {"history": history, "noise": generator.bit_generator.state}, "old.pt")

    moved, moved_history, moved_generator = network(), {}, numpy.random.default_rng(2)
    with cairn.Checkpointer(config(resume={"from": "old.pt"})) as checkpoints:
        checkpoints.track("default", moved[0], moved[1])
        checkpoints.track("ema", moved[2])
        checkpoints.track("history", moved_history)
        checkpoints.track("order", order)
        checkpoints.track("noise", moved_generator)
        checkpoints.resume()
    assert moved[0][0].calls == 8
    assert_same(list(moved[0].parameters()), list(model.parameters()))
    assert_same([one.state_dict() for one in moved[1:]], [optimizer.state_dict(), average.state_dict()])
    assert_same(order.get_state(), state["order"])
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
