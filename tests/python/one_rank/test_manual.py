"""The Python in the manual runs, and does what the manual says."""

import re
from pathlib import Path

import pytest
import torch
from hub_models import write_model_folder
from runs import SOURCE_DIR, assert_same, config, steps_in
from torchdata.stateful_dataloader import StatefulDataLoader

import cairn


def code_in(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", (SOURCE_DIR / page).read_text(), re.DOTALL))


@pytest.fixture
def guide():
    names = {}
    exec(code_in("docs/python.md", "python"), names)
    return names


def test_the_first_loop_ends_on_the_bits_of_an_unbroken_one(guide):
    Path("run.toml").write_text(code_in("docs/python.md", "toml"))
    torch.manual_seed(0)
    unbroken = guide["train"](120)
    Path("runs").rename("unbroken")
    torch.manual_seed(0)
    guide["train"](70)
    assert_same(guide["train"](120).state_dict(), unbroken.state_dict())
    assert steps_in("runs/linear/recovery") == [100, 120]


@pytest.mark.parametrize("step", [2, 3])
def test_the_loop_over_epochs_goes_on_within_an_epoch_or_after_one(guide, step):
    def batches(settings):
        seen = []
        with cairn.Checkpointer(settings) as checkpoints:
            guide["train_epochs"](checkpoints, StatefulDataLoader(range(8), 3, shuffle=True), seen.append, epochs=3)
        return seen

    unbroken = batches(config(every={"steps": 1}))
    assert len(unbroken) == 9
    assert_same(batches({"resume": {"from": f"run/state/step-{step}"}}), unbroken[step:])


@pytest.mark.parametrize(("samples", "batch_size"), [(12, 6), (12, 1), (4, 2)])
def test_the_loop_over_epochs_falls_into_step_again_after_the_batches_have_changed(guide, samples, batch_size):
    def batches(settings, samples, batch_size):
        seen = []
        loader = StatefulDataLoader(range(samples), batch_size)
        with cairn.Checkpointer(settings) as checkpoints:
            guide["train_epochs"](checkpoints, loader, lambda batch: seen.extend(batch.tolist()), epochs=2)
        return seen

    batches(config(every={"steps": 4}), 12, 2)
    resumed = batches({"resume": {"from": "run/state/step-4"}}, samples, batch_size)
    assert resumed[-samples:] == list(range(samples))
    assert samples < len(resumed) <= 2 * samples


def test_a_run_moves_from_torch_save(guide):
    model = torch.nn.Linear(2, 1)
    optimizer = torch.optim.AdamW(model.parameters())
    model(torch.ones(2)).backward()
    optimizer.step()
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": 9}, "old.pt")
    for _ in range(2):
        fresh = torch.nn.Linear(2, 1)
        moved = torch.optim.AdamW(fresh.parameters())
        with cairn.Checkpointer(config()) as checkpoints:
            assert guide["take_over"](checkpoints, fresh, moved) == 9
        assert_same((fresh.state_dict(), moved.state_dict()), (model.state_dict(), optimizer.state_dict()))
        Path("old.pt").unlink(missing_ok=True)


def test_the_weights_are_the_models(guide):
    write_model_folder("base")
    weights, model = guide["load"]("base")
    assert_same(weights["transformer.wte.weight"], model.lm_head.weight.data)


def test_the_readmes_loop_saves():
    Path("run.toml").write_text('run.dir = "run"\n' + code_in("README.md", "toml"))
    model = torch.nn.Linear(2, 1)
    names = {"cairn": cairn, "model": model, "optimizer": torch.optim.AdamW(model.parameters()), "steps": 3}
    exec(code_in("README.md", "python"), names | {"compute_gradients": lambda: model(torch.ones(2)).backward()})
    assert steps_in("run/recovery") == [3]
