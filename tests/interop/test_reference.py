"""Every strategy trains as one plain PyTorch process does on the same batches."""

import math

import oracle
import pytest
import torch

STEPS, WARMUP, LR, WEIGHT_DECAY, LENGTH = 6, 2, 1e-2, 0.1, 16


def learning_rate(step):
    if step <= WARMUP:
        return LR * step / WARMUP
    return LR * (0.1 + 0.45 * (1 + math.cos(math.pi * (step - WARMUP) / (STEPS - WARMUP))))


def mean_loss(model, corpus, samples):
    rows = torch.tensor([list(corpus[sample * LENGTH :][: LENGTH + 1]) for sample in samples])
    return torch.nn.functional.cross_entropy(model(rows[:, :-1]).logits.flatten(0, 1), rows[:, 1:].flatten())


def train_reference(model, corpus, batches):
    """Yields each step's metrics."""
    matrices = [parameter for parameter in model.parameters() if parameter.dim() == 2]
    vectors = [parameter for parameter in model.parameters() if parameter.dim() == 1]
    groups = [{"params": matrices, "weight_decay": WEIGHT_DECAY}, {"params": vectors, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, eps=1e-4)
    for step, samples in enumerate(batches, start=1):
        for group in optimizer.param_groups:
            group["lr"] = learning_rate(step)
        optimizer.zero_grad()
        loss = mean_loss(model, corpus, samples)
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        yield {"loss": loss.item(), "grad_norm": norm.item(), "lr": learning_rate(step)}


def train_both(cairn, name, *settings, ranks):
    """Gives the reference model, trained, and its metrics."""
    model = oracle.build(name)
    model.save_pretrained(cairn.folder / "base")
    # Some gradients are zero but for rounding, which Adam's usual epsilon would blow up to whole steps.
    optimizer = f"optimizer={{lr={LR}, warmup_steps={WARMUP}, weight_decay={WEIGHT_DECAY}, epsilon=1e-4}}"
    cairn.train("model={from='base', dropout=0}", f"train.steps={STEPS}", optimizer, *settings, ranks=ranks)
    return model, list(train_reference(model, cairn.corpus, [line["samples"] for line in cairn.metrics()]))


@pytest.mark.parametrize(
    ("name", "strategy", "ranks"),
    [
        ("llama", "ddp", 1),
        ("gpt2", "ddp", 2),
        ("llama-untied", "zero1", 3),
        ("gpt2-untied", "zero2", 3),
        ("llama", "zero3", 3),
        ("gpt2", "zero3", 2),
        ("llama3", "ddp", 1),
        ("qwen2", "zero1", 2),
        ("mistral", "zero2", 2),
        ("qwen3", "zero3", 3),
    ],
)
def test_metrics_and_exported_weights_agree(cairn, name, strategy, ranks):
    model, expected = train_both(cairn, name, f"train.strategy={strategy}", "eval.fraction=0.08", ranks=ranks)

    lines = cairn.metrics()
    assert len(lines) == STEPS
    assert max(metrics["grad_norm"] for metrics in expected) > 1, "nothing was clipped"
    for line, metrics in zip(lines, expected, strict=True):
        assert {key: line[key] for key in metrics} == pytest.approx(metrics, rel=1e-4)
    assert lines[-1]["eval_loss"] == pytest.approx(mean_loss(model, cairn.corpus, [22, 23]).item(), rel=1e-4)
    exported = oracle.load(cairn.folder / f"run/export/step-{STEPS}")
    torch.testing.assert_close(exported.state_dict(), model.state_dict(), rtol=0, atol=1e-4)
    # With the same weights, only the exported config could make a difference.
    model.load_state_dict(exported.state_dict())
    tokens = torch.tensor([list(cairn.corpus[:32])])
    assert torch.equal(exported(tokens).logits, model(tokens).logits)


@pytest.mark.parametrize(("name", "strategy"), [("gpt2", "zero1"), ("llama", "zero3"), ("qwen3", "zero2")])
def test_bf16_stays_close_to_fp32(cairn, name, strategy):
    _, expected = train_both(cairn, name, f"train.strategy={strategy}", "train.precision=bf16", ranks=2)
    losses = [line["loss"] for line in cairn.metrics()]
    assert losses == pytest.approx([metrics["loss"] for metrics in expected], rel=1e-2)
