"""Checkpoints go to and from the C++ trainer and the C++ library, and what a release stored stays readable."""

import json
import random
import shutil
import sys
from pathlib import Path

import numpy
import pytest
import torch
import transformers
from hub_models import write_model_folder
from runs import SOURCE_DIR, assert_same, config, program, resume
from safetensors.torch import load_file
from torch import nn

import cairn

GOLDEN = SOURCE_DIR / "tests/golden"
sys.path.append(str(GOLDEN))
import make_converted_checkpoint  # noqa: E402
import make_python_run  # noqa: E402

TRAINER = """
run.dir = "trained"
model.from = "base"
data = { path = "corpus.txt", format = "bytes", sequence_length = 16, batch_size = 2, shuffle = false }
train = { steps = 4, threads = 1 }
optimizer = { lr = 0.01, min_lr = 0.01, warmup_steps = 0, weight_decay = 0, beta2 = 0.9, max_grad_norm = 1e9 }
checkpoint.state = { plugin = "zero_sharded", every = { steps = 2 } }
"""
TOKENS = torch.randint(32, 127, (16 * 6 + 1,), generator=torch.Generator().manual_seed(0))


@pytest.fixture
def base():
    torch.manual_seed(0)
    write_model_folder("base", attn_pdrop=0, embd_pdrop=0, resid_pdrop=0)
    Path("corpus.txt").write_bytes(bytes(TOKENS.tolist()))
    Path("run.toml").write_text(TRAINER)


def train_in_python(settings, steps):
    """The same steps as the trainer's, up to rounding. They go past the end of the first epoch."""
    model = transformers.AutoModelForCausalLM.from_pretrained("base")
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01, betas=(0.9, 0.9), weight_decay=0)
    with cairn.Checkpointer(settings) as checkpoints:
        checkpoints.track("default", model, optimizer)
        for step in range(checkpoints.resume().step, steps):
            batch = TOKENS.unfold(0, 17, 16)[2 * (step % 3) :][:2]
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(batch[:, :-1]).logits.transpose(1, 2), batch[:, 1:]).backward()
            optimizer.step()
            checkpoints.end_step()
    return model, optimizer


def assert_close_weights(first, second):
    first, second = cairn.load_weights(first), cairn.load_weights(second)
    # Attention ignores the bias of its keys, whose gradient is thus rounding error, which Adam scales up.
    for name in (name for name in first.keys() & second.keys() if "c_attn.bias" not in name):
        torch.testing.assert_close(first[name], second[name], atol=2e-4, rtol=0, msg=name)
    assert first.keys() >= second.keys() - {"lm_head.weight"}


def test_the_trainer_goes_on_from_python_and_python_from_the_trainer(base):
    train_in_python(config("python", every={"steps": 2}), 4)
    log = program("train", "run.toml", "--set=resume.from=python/state/step-2", "--set=run.dir=from_python")
    assert "has no position in the data: going on with batch 3" in log
    assert_close_weights("from_python/state/step-4", "python/state/step-4")

    program("train", "run.toml", "--nproc=2", "--set=train.strategy=zero3")
    train_in_python(config("from_trainer", resume={"from": "trained/state/step-2"}), 4)
    assert_close_weights("from_trainer/state/step-4", "trained/state/step-4")


def test_the_trainer_goes_on_from_torch_save_under_zero(base):
    train_in_python(config("python"), 4)
    model, optimizer = train_in_python({}, 2)
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, "old.pt")
    log = program("train", "run.toml", "--nproc=2", "--set=train.strategy=zero3", "--set=resume.from=old.pt")
    assert "resumed from old.pt at step 2" in log
    assert "nothing that is tracked takes them: optimizer.param_groups.0.lr" in log
    assert_close_weights("trained/state/step-4", "python/state/step-4")


def test_a_run_of_the_cpp_library_resumes_in_python():
    shutil.copytree(GOLDEN / "1.0/library/ddp_full/step-3", "step-3")
    actor = nn.ParameterDict({"split": torch.zeros(2, 4), "boxed": torch.zeros(4)})
    actor.norm = nn.BatchNorm1d(2)
    adam = torch.optim.Adam(actor.parameters(), lr=0.1, amsgrad=True)
    with cairn.Checkpointer({"resume": {"from": "step-3", "partial": True}}) as checkpoints:
        checkpoints.track("actor", actor, adam)
        assert checkpoints.resume().step == 3
    stored = {key: it for file in Path("step-3/actor").glob("*.safetensors") for key, it in load_file(file).items()}
    assert_same(adam.state[actor["split"]]["max_exp_avg_sq"], stored["split:max_exp_avg_sq"])
    assert_same(adam.state[actor["split"]]["step"], torch.tensor(3.0))
    assert adam.param_groups[0]["lr"] == 0.05
    # The library seeded its generator with 11, and drew nothing.
    assert_same(torch.rand(3), torch.rand(3, generator=torch.Generator().manual_seed(11)))


def test_the_golden_chunks_resume():
    shutil.copytree(GOLDEN / "1.3/model", "run")
    assert json.loads(Path("run/state/step-1/cairn.json").read_text())["format"] == 2
    model = nn.ParameterDict({"weight": torch.zeros(3, 4)})
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.5, weight_decay=0)
    assert resume(model, optimizer).step == 1
    first = torch.arange(1.0, 13.0).view(3, 4)
    torch.testing.assert_close(model["weight"].data, first - 0.5)
    torch.testing.assert_close(optimizer.state[model["weight"]]["exp_avg_sq"], 0.001 * first**2)
    assert optimizer.param_groups[0]["lr"] == 0.25


def test_the_golden_conversion_of_a_torch_save_file_resumes():
    moved, unmoved = make_converted_checkpoint.loop(0), make_converted_checkpoint.loop(2)
    with cairn.Checkpointer({"resume": {"from": GOLDEN / "1.5/from_torch_save"}}) as checkpoints:
        checkpoints.track("default", moved["model"], moved["optimizer"])
        checkpoints.track("scheduler", moved["scheduler"])
        assert checkpoints.resume().step == 2
    assert_same(moved["model"].state_dict(), unmoved["model"].state_dict())
    assert_same(moved["optimizer"].state_dict(), unmoved["optimizer"].state_dict())
    assert (moved["scheduler"].last_epoch, moved["scheduler"].milestones) == (2, {1: 1, 3: 1})


def test_the_golden_values_and_random_states_resume():
    def draw():
        return torch.rand(2), numpy.random.rand(), random.random()

    values = {}
    with cairn.Checkpointer({"resume": {"from": GOLDEN / "1.3/objects/state/step-0"}}) as checkpoints:
        checkpoints.track("values", values)
        checkpoints.resume()
    assert_same(values, make_python_run.nested_values(0))
    drawn = draw()
    make_python_run.seed_generators(0)
    assert_same(drawn, draw())
