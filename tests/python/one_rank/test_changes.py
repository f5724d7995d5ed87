"""A save uses the last one's description of a model, and still notices whatever has changed in between."""

import gc
import weakref

import pytest
import torch
from runs import assert_same, config, manifest, random_loss, small_model
from torch import nn

import cairn
from cairn._modules import Model


def replace_data(model, _optimizer):
    model[0].weight.data = torch.ones_like(model[0].weight)


def replace_buffer(model, _optimizer):
    model[1].running_mean = torch.ones(7)


def reshape_buffer(model, _optimizer):
    model[1].running_mean = model[1].running_mean.view(1, 7)


def reinterpret_buffer(model, _optimizer):
    model[1].running_var = model[1].running_var.view(torch.int32)


def stride_weight(model, _optimizer):
    model[0].weight.data = model[0].weight.data.t().contiguous().t()


def replace_slot(model, optimizer):
    optimizer.state[model[0].weight]["exp_avg"] = torch.ones_like(model[0].weight)


def swap_states(model, optimizer):
    first, second = model[1].weight, model[1].bias
    pairs = [
        (second if key is first else first if key is second else key, value) for key, value in optimizer.state.items()
    ]
    optimizer.state.clear()
    optimizer.state.update(pairs)


def tie_buffers(model, _optimizer):
    model[1].running_var = model[1].running_mean.detach()


def rename_module(model, _optimizer):
    model._modules["head"] = model._modules.pop("3")


def add_hook(model, _optimizer):
    model.register_state_dict_post_hook(lambda _module, state, _prefix, _metadata: state.update(scale=torch.ones(2)))


def add_group(model, optimizer):
    model.register_parameter("extra", nn.Parameter(torch.ones(3)))
    optimizer.add_param_group({"params": [model.extra], "lr": 0.5})


CHANGES = {
    change.__name__: change
    for change in (
        replace_data,
        replace_buffer,
        reshape_buffer,
        reinterpret_buffer,
        stride_weight,
        replace_slot,
        swap_states,
        tie_buffers,
        rename_module,
        add_hook,
        add_group,
    )
} | {
    "new_module": lambda model, _: model.append(nn.Linear(2, 2)),
    "new_buffer": lambda model, _: model[2].register_buffer("seen", torch.ones(1)),
    "lost_buffer": lambda model, _: setattr(model[1], "running_mean", None),
    "unstored_buffer": lambda model, _: model[1]._non_persistent_buffers_set.add("running_mean"),
    "cast": lambda model, _: model.double(),
    "frozen": lambda model, _: model[0].requires_grad_(False),
    "new_slot": lambda model, optimizer: optimizer.state[model[0].bias].update(more=torch.ones(7)),
    "new_number": lambda model, optimizer: optimizer.state[model[0].bias].update(more=3),
    "lost_state": lambda model, optimizer: optimizer.state.pop(model[0].bias),
    "loose_state": lambda _, optimizer: optimizer.state.update(calls={"count": 3}),
    "new_rate": lambda _, optimizer: optimizer.param_groups[0].update(lr=0.25),
}


def trained():
    model = small_model()
    optimizer = torch.optim.AdamW(model.parameters())
    random_loss(model).backward()
    optimizer.step()
    return model, optimizer


def contents(checkpoint):
    """All that it stores of the model."""
    stored = manifest(checkpoint)
    values = {key: value for key, value in stored["values"].items() if "default/" in key}
    return stored["catalog"], values, stored["files"]


@pytest.mark.parametrize("change", CHANGES)
def test_a_later_save_stores_what_a_new_description_would(change, monkeypatch):
    model, optimizer = trained()
    with cairn.Checkpointer(config("later")) as later, cairn.Checkpointer(config("first")) as first:
        later.track("default", model, optimizer)
        monkeypatch.setattr(cairn._checkpointer, "Outliner", lambda *_: lambda _: None)
        first.track("default", model, optimizer)
        later.resume()
        later.save()
        CHANGES[change](model, optimizer)
        first.resume()
        for checkpoints in (later, first):
            checkpoints.end_step()
            checkpoints.save()
    assert contents("later/state/step-1") != contents("later/state/step-0")
    assert contents("later/state/step-1") == contents("first/state/step-1")


@pytest.mark.parametrize("wrap", [lambda model: model, torch.compile], ids=["plain", "compiled"])
def test_an_unchanged_model_is_not_described_again(wrap, monkeypatch):
    model, optimizer = trained()
    with cairn.Checkpointer(config(every={"steps": 1}, mode="overlap")) as checkpoints:
        checkpoints.track("default", wrap(model), optimizer)
        checkpoints.resume()
        monkeypatch.delattr(Model, "describe")
        for _ in range(3):
            random_loss(model).backward()
            optimizer.step()
            checkpoints.end_step()
    assert_same(cairn.load_weights("run/state"), dict(model.state_dict()))


def test_no_tensor_is_kept_alive_between_saves():
    model, optimizer = trained()
    with cairn.Checkpointer(config()) as checkpoints:
        checkpoints.track("default", model, optimizer)
        checkpoints.resume()
        checkpoints.save()
        replaced = weakref.ref(model[1].running_mean)
        replace_buffer(model, optimizer)
        gc.collect()
        assert replaced() is None


def test_a_frozen_weight_that_is_changed_against_the_promise_is_saved_with_a_warning(caplog):
    model = small_model().requires_grad_(False)
    with cairn.Checkpointer(config(every={"steps": 1}, frozen_is_constant=True)) as checkpoints:
        checkpoints.track("default", model)
        checkpoints.resume()
        checkpoints.end_step()
        checkpoints.end_step()
        assert "frozen" not in caplog.text
        model[3].bias.add_(1)
        checkpoints.end_step()
    assert "default/3.bias is frozen, but has been written to" in caplog.text
    assert_same(cairn.load_weights("run/state"), dict(model.state_dict()))
