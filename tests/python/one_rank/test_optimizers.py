"""A run that stops and resumes ends on the bits of one that never used Cairn."""

import contextlib
import copy
import functools
import logging
import re

import pytest
import torch
from runs import assert_same, config, random_loss, resume, save, seed_everything, small_model, steps_in, stored_keys
from torch import nn, optim
from torch.optim import lr_scheduler

import cairn


class Unusual(optim.Optimizer):
    """It has every kind of state that optimizers outside PyTorch are seen with."""

    def __init__(self, parameters):
        super().__init__(parameters, {"lr": 0.01, "bounds": (None, 3), "k": 0})
        self.calls = []

    def state_dict(self):
        return super().state_dict() | {"calls": self.calls}

    def load_state_dict(self, state):
        super().load_state_dict(state)
        self.calls = state["calls"]

    @torch.no_grad()
    def step(self, closure):
        with torch.enable_grad():
            closure()
        self.calls.append(len(self.calls))
        self.state["total"] = self.state.get("total", 0) + 1
        for group in self.param_groups:
            group["k"] += 1
            group["bounds"] = (group["k"] / 2, 3)
            group["norm"] = group.get("norm", torch.zeros(2, dtype=torch.float64)) + 0.1
            for parameter in group["params"]:
                state = self.state[parameter]
                state["step"] = state.get("step", 0) + 1
                state["master"] = state.get("master", parameter.double()) - group["lr"] * parameter.grad / group["k"]
                state["history"] = [*state.get("history", [])[-2:], parameter.grad.sum()]
                state["signs"] = parameter.grad.sign().to(torch.int8)
                parameter.copy_(state["master"] + 1e-3 * sum(state["history"]) * len(self.calls))


class Wrapper(optim.Optimizer):
    """As a Lookahead does, it has no state of its own, and passes state_dict() on."""

    def __init__(self, parameters):
        self.within = optim.Adam(parameters)
        super().__init__(self.within.param_groups, self.within.defaults)

    def state_dict(self):
        return self.within.state_dict()

    def load_state_dict(self, state):
        self.within.load_state_dict(state)
        self.param_groups = self.within.param_groups

    def step(self, closure):
        self.within.step(closure)


class Precise(optim.AdamW):
    """It keeps float32 beside any weights, and a basis that is column-major."""

    @torch.no_grad()
    def step(self, closure):
        with torch.enable_grad():
            closure()
        for parameter in self.param_groups[0]["params"]:
            state = self.state[parameter]
            state["exact"] = state.get("exact", parameter.float()) - 0.01 * parameter.grad.float()
            state["basis"] = torch.linalg.qr(torch.randn(3, 3)).Q
            parameter.copy_(state["exact"])


OPTIMIZERS = {
    "Adadelta": optim.Adadelta,
    "Adafactor": optim.Adafactor,
    "Adagrad": optim.Adagrad,
    "Adam": functools.partial(optim.Adam, amsgrad=True),
    "AdamW": optim.AdamW,
    "fused AdamW": functools.partial(optim.AdamW, fused=True),
    "AdamW with a tensor for lr": lambda parameters: optim.AdamW(parameters, torch.tensor(0.01), foreach=False),
    "Adamax": optim.Adamax,
    "ASGD": optim.ASGD,
    "LBFGS": functools.partial(optim.LBFGS, lr=0.1, max_iter=3, history_size=4),
    "NAdam": optim.NAdam,
    "RAdam": optim.RAdam,
    "RMSprop": functools.partial(optim.RMSprop, momentum=0.5, centered=True),
    "Rprop": optim.Rprop,
    "SGD": functools.partial(optim.SGD, lr=0.01),
    "SGD with momentum": functools.partial(optim.SGD, lr=0.01, momentum=0.9),
    "unusual": Unusual,
    "wrapper": Wrapper,
    "subclass": Precise,
}

SCHEDULERS = {
    "step": lambda optimizer: lr_scheduler.StepLR(optimizer, 2, 0.5),
    "milestones": lambda optimizer: lr_scheduler.MultiStepLR(optimizer, [2, 5]),
    "lambda": lambda optimizer: lr_scheduler.LambdaLR(optimizer, lambda step: step / 10),
    "one cycle": lambda optimizer: lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=10),
    "sequential": lambda optimizer: lr_scheduler.SequentialLR(
        optimizer, [lr_scheduler.LinearLR(optimizer, 0.1, 1, 4), lr_scheduler.CosineAnnealingLR(optimizer, 5)], [4]
    ),
    "plateau": lambda optimizer: lr_scheduler.ReduceLROnPlateau(optimizer, patience=0),
}


def train(until, settings, make_optimizer=optim.AdamW, make_scheduler=SCHEDULERS["step"], seed=0, dtype=None):
    seed_everything(seed)
    model = small_model().to(dtype)
    optimizer = make_optimizer(model.parameters())
    scheduler = make_scheduler(optimizer)

    def closure():
        optimizer.zero_grad()
        loss = random_loss(model)
        loss.backward()
        losses.append(loss.item())
        return loss

    losses = []
    with cairn.Checkpointer(settings) if settings else contextlib.nullcontext() as checkpoints:
        if checkpoints:
            checkpoints.track("default", model, optimizer)
            checkpoints.track("schedule", scheduler)
        for _ in range(checkpoints.resume().step if checkpoints else 0, until):
            optimizer.step(closure)
            scheduler.step(*losses[-1:] * isinstance(scheduler, lr_scheduler.ReduceLROnPlateau))
            if checkpoints:
                checkpoints.end_step(metrics={"loss": losses[-1]})
    return model.state_dict(), optimizer.state_dict(), scheduler.state_dict()


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_every_optimizer_resumes_exactly(name):
    train(3, config(), OPTIMIZERS[name])
    assert_same(train(7, config(), OPTIMIZERS[name], seed=1), train(7, None, OPTIMIZERS[name]))


@pytest.mark.parametrize("name", SCHEDULERS)
def test_every_scheduler_resumes_exactly(name):
    train(3, config(), make_scheduler=SCHEDULERS[name])
    resumed = train(7, config(), make_scheduler=SCHEDULERS[name], seed=1)
    assert_same(resumed[:2], train(7, None, make_scheduler=SCHEDULERS[name])[:2])


@pytest.mark.parametrize("plugin", ["ddp_full", "zero_sharded"])
@pytest.mark.parametrize("mode", ["sync", "async", "overlap"])
def test_a_scheduled_save_holds_its_own_step(mode, plugin):
    train(7, config(plugin=plugin, mode=mode, every={"steps": 2}))
    assert_same(train(7, config("other", resume={"from": "run/state/step-4"}), seed=1), train(7, None))


@pytest.mark.parametrize("name", ["AdamW", "unusual", "subclass"])
def test_state_keeps_its_own_precision_beside_bfloat16_weights(name):
    run = functools.partial(train, make_optimizer=OPTIMIZERS[name], dtype=torch.bfloat16)
    run(3, config())
    assert_same(run(7, config(), seed=1), run(7, None))


def test_state_keeps_its_order_in_memory():
    train(1, config(), Precise)
    assert train(1, config(), Precise)[1]["state"][0]["basis"].stride() == (1, 3)


def test_state_that_cannot_be_stored_is_refused_after_the_first_step():
    model = small_model()
    optimizer = optim.SGD(model.parameters())
    checkpoints = cairn.Checkpointer(config(every={"steps": 1000}))
    checkpoints.track("default", model, optimizer)
    checkpoints.resume()
    optimizer.state[model[0].weight]["projector"] = object()
    with pytest.raises(cairn.UsageError, match=r"state for 0.weight\['projector'\] is of the type object"):
        checkpoints.end_step()
    checkpoints.close()


def test_weights_may_be_swapped_for_an_evaluation_after_the_last_step():
    model = small_model()
    with cairn.Checkpointer(config(mode="overlap", every={"steps": 2})) as checkpoints:
        checkpoints.track("default", model, torch.optim.SGD(model.parameters()))
        checkpoints.resume()
        for _ in range(3):
            checkpoints.end_step()
            checkpoints.before_update()
            model[0].weight.detach().neg_().neg_()
    assert steps_in() == [2, 3]


def test_a_run_that_has_made_no_step_resumes_with_no_state():
    model = small_model()
    save(model, optim.AdamW(model.parameters()))
    optimizer = optim.AdamW(model.parameters())
    random_loss(model).backward()
    optimizer.step()
    resume(model, optimizer)
    assert not optimizer.state


def test_state_follows_names_whatever_the_groups_and_their_order():
    model = small_model()
    optimizer = optim.AdamW([{"params": model[0].parameters(), "lr": 0.5}, {"params": model[3].parameters()}])
    random_loss(model).backward()
    model[3].bias.grad = None
    optimizer.step()
    optimizer.param_groups[0]["lr"] = 0.25
    save(model, optimizer)
    assert "3.bias:exp_avg" not in stored_keys()

    other = small_model()
    groups = [{"params": [other[3].bias, other[3].weight]}, {"params": other[0].parameters(), "lr": 0.5}]
    resumed = optim.AdamW(groups)
    resume(other, resumed)
    for ours, theirs in zip(other.parameters(), model.parameters(), strict=True):
        assert_same(resumed.state.get(ours), optimizer.state.get(theirs))
    assert [group["lr"] for group in resumed.param_groups] == [1e-3, 0.25]


def test_sparse_state_stays_sparse():
    def make():
        model = nn.Embedding(9, 3, sparse=True)
        return model, optim.SGD(model.parameters(), lr=0.1, momentum=0.9)

    model, optimizer = make()
    model(torch.tensor([1, 4, 1])).sum().backward()
    optimizer.step()
    save(model, optimizer)
    other, resumed = make()
    resume(other, resumed)
    assert resumed.state[other.weight]["momentum_buffer"].is_sparse
    assert_same(resumed.state_dict(), optimizer.state_dict())


def test_a_further_optimizer_may_share_parameters():
    def run(steps):
        model = small_model()
        first, second = optim.AdamW(model.parameters()), optim.RMSprop(model[0].parameters())
        with cairn.Checkpointer(config()) as checkpoints:
            checkpoints.track("default", model, first)
            checkpoints.track_optimizer("default", "second", second)
            for _ in range(checkpoints.resume().step, steps):
                random_loss(model).backward()
                first.step()
                second.step()
                checkpoints.end_step()
        return first.state_dict(), second.state_dict()

    assert_same(run(2), run(2))
    assert "0.weight:second.square_avg" in stored_keys()


def test_an_edited_rate_scales_the_rest_of_the_schedule(caplog):
    train(3, config(), functools.partial(optim.AdamW, lr=0.1), SCHEDULERS["lambda"])
    edited = functools.partial(optim.AdamW, lr=0.2, weight_decay=0.5)
    with caplog.at_level(logging.WARNING, "cairn"):
        (group,) = train(3, config(), edited, SCHEDULERS["lambda"])[1]["param_groups"]
    assert (group["lr"], group["weight_decay"]) == (pytest.approx(0.06), 0.5)
    assert "default/lr has changed from 0.1 to 0.2" in caplog.text
    (group,) = train(5, config(), edited, SCHEDULERS["lambda"])[1]["param_groups"]
    assert group["lr"] == pytest.approx(0.1)


def test_an_edited_rate_scales_a_schedule_that_is_made_after_track():
    def rate_at_start(rate):
        model = small_model()
        optimizer = optim.SGD(model.parameters(), lr=rate)
        with cairn.Checkpointer(config()) as checkpoints:
            checkpoints.track("default", model, optimizer)
            checkpoints.track("schedule", scheduler := lr_scheduler.StepLR(optimizer, 1, 0.5))
            checkpoints.resume()
            at_start = optimizer.param_groups[0]["lr"], optimizer.param_groups[0]["initial_lr"]
            optimizer.step()
            scheduler.step()
            checkpoints.end_step()
        return at_start

    assert [rate_at_start(1.0), rate_at_start(1.0), rate_at_start(2.0)] == [(1, 1), (0.5, 1), (0.5, 2)]


@pytest.mark.parametrize(
    "make",
    [
        lr_scheduler.CosineAnnealingLR,
        lambda optimizer, steps: lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=steps),
        lambda optimizer, steps: lr_scheduler.SequentialLR(
            optimizer, [lr_scheduler.LinearLR(optimizer), lr_scheduler.CosineAnnealingLR(optimizer, steps - 2)], [2]
        ),
    ],
    ids=["cosine", "one cycle", "sequential"],
)
def test_a_schedule_that_is_made_longer_goes_on_along_the_new_curve(make, caplog):
    def rate_after(steps, settings, length):
        return train(steps, settings, make_scheduler=lambda it: make(it, length))[1]["param_groups"][0]["lr"]

    rate_after(4, config(), 5)
    assert rate_after(7, config(), 12) == pytest.approx(rate_after(7, None, 12))
    assert re.search("schedule/(T_max|total_steps) has changed from", caplog.text)


def test_another_kind_of_scheduler_is_refused():
    train(2, config())
    with pytest.raises(cairn.MismatchError, match="schedule is MultiStepLR, but is stored as StepLR"):
        train(4, config(), make_scheduler=SCHEDULERS["milestones"])


def test_an_optimizer_that_was_tracked_late_gets_its_settings_back():
    model = small_model()
    optimizer = optim.AdamW(model.parameters(), lr=0.1)
    random_loss(model).backward()
    optimizer.step()
    optimizer.param_groups[0]["lr"] = 0.01
    save(model, optimizer)
    fresh = optim.AdamW(model.parameters(), lr=0.1)
    resume(model, fresh)
    assert_same(fresh.state_dict(), optimizer.state_dict())


def test_another_kind_of_optimizer_is_refused_and_the_remedy_works():
    model = small_model()
    optimizer = optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    random_loss(model).backward()
    optimizer.step()
    save(model, optimizer)
    other = small_model()
    before, adam = copy.deepcopy(other.state_dict()), optim.AdamW(other.parameters())
    with pytest.raises(cairn.MismatchError, match="(?s)is AdamW, but is stored as SGD.*resume.partial"):
        resume(other, adam)
    assert_same(other.state_dict(), before)
    resume(other, adam, settings=config(resume={"partial": True}))
    assert_same(other.state_dict(), model.state_dict())
    assert not adam.state


def test_a_step_that_the_scaler_skips_is_saved_and_resumes_exactly():
    def run(settings, seed):
        seed_everything(seed)
        model = small_model()
        optimizer, scaler = optim.AdamW(model.parameters()), torch.amp.GradScaler("cpu", growth_interval=2)
        with cairn.Checkpointer(settings) as checkpoints:
            checkpoints.track("default", model, optimizer)
            checkpoints.track("scaler", scaler)
            for step in range(checkpoints.resume().step, 6):
                optimizer.zero_grad()
                scaler.scale(random_loss(model) * (float("inf") if step == 3 else 1)).backward()
                scaler.step(optimizer)
                scaler.update()
                checkpoints.end_step()
        assert optimizer.state[model[0].weight]["step"] == 5
        return model.state_dict(), optimizer.state_dict(), scaler.state_dict()

    unbroken = run(config(mode="overlap", every={"steps": 1}), 0)
    assert_same(run(config("other", resume={"from": "run/state/step-3"}), 1), unbroken)


def test_an_update_that_a_graph_may_replay_needs_no_hook():
    model = nn.Linear(2, 2)
    optimizer = optim.AdamW(model.parameters(), capturable=True)
    moment = optimizer.state[model.weight]["exp_avg"] = torch.zeros(2, 2)
    saved = copy.deepcopy(model.state_dict())
    with cairn.Checkpointer(config(mode="overlap", every={"steps": 1})) as checkpoints:
        checkpoints.track("default", model, optimizer)
        checkpoints.resume()
        checkpoints.end_step()
        moment += 1
        model.weight.detach().add_(1)
        checkpoints.end_step()
    assert_same(cairn.load_weights("run/state/step-1"), dict(saved))


def test_a_change_that_no_optimizer_announces_never_commits_a_torn_snapshot():
    model = small_model()
    optimizer = optim.SGD(model.parameters())
    with cairn.Checkpointer(config(mode="overlap", every={"steps": 1})) as checkpoints:
        checkpoints.track("default", model, optimizer)
        checkpoints.resume()
        checkpoints.end_step()
        with torch.no_grad():
            model[0].weight.add_(1)
        with pytest.raises(cairn.UsageError, match=r"0.weight changed before before_update\(\)"):
            checkpoints.end_step()
        checkpoints.close()
    with pytest.raises(FileNotFoundError):
        stored_keys()
