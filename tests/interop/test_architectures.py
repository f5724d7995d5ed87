"""Llama's variations compute what transformers does, however their config.json spells it."""

import json

import oracle
import pytest
import torch

TOKENS = list(b"81 stones, 100 stones, 121 stone")
ABSENT = object()


def edit_config(folder, changes):
    file = folder / "config.json"
    config = json.loads(file.read_text()) | changes
    file.write_text(json.dumps({key: value for key, value in config.items() if value is not ABSENT}))


def logits_of(folder):
    with torch.no_grad():
        return oracle.load(folder)(torch.tensor([TOKENS])).logits[0]


def old_spelling(**fields):
    return {"rope_parameters": ABSENT, "rope_theta": 50.0, "rope_scaling": fields}


def yarn(**fields):
    return {"rope_parameters": oracle.scaled("yarn", **oracle.ORIGINAL | fields)["rope_parameters"]}


LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 2.0, "high_freq_factor": 3.0}
# A model, and changes to its config that each make it compute something else.
CASES = {
    "llama3": ("llama3", old_spelling(**LLAMA3, **oracle.ORIGINAL)),
    "linear-by-type": ("llama3", old_spelling(type="linear", factor=3)),
    "the-old-spelling-wins": ("mistral", {"rope_scaling": {"type": "linear", "factor": 2.0}}),
    "yarn-with-only-a-factor": ("qwen3", old_spelling(type="yarn", factor=4.0)),
    "yarn-betas": ("qwen3", yarn(beta_fast=4, beta_slow=2)),
    "yarn-untruncated": ("qwen3", yarn(truncate=False)),
    "yarn-attention-factor": ("qwen3", yarn(attention_factor=0.8, mscale=2.0, mscale_all_dim=1.0)),
    "yarn-mscale": ("qwen3", yarn(mscale=0.5, mscale_all_dim=2.0)),
    "yarn-from-the-lengths": ("qwen3", yarn(factor=None) | {"original_max_position_embeddings": 32}),
    "mistral-no-window": ("mistral", {"sliding_window": None}),
    "mistral-window-of-all-but-one": ("mistral", {"sliding_window": len(TOKENS) - 1}),
    "qwen2-window-switched-off": ("qwen2", {"use_sliding_window": False, "layer_types": ABSENT}),
    "qwen3-max-window-layers": ("qwen3", {"max_window_layers": 1, "layer_types": ABSENT}),
    "qwen3-biased": ("qwen3-biased", {"rms_norm_eps": 0.1}),
}


@pytest.mark.parametrize(("name", "changes"), CASES.values(), ids=CASES)
def test_logits_agree(cairn, name, changes):
    base = cairn.folder / "base"
    oracle.build(name).save_pretrained(base)
    unchanged = logits_of(base)
    edit_config(base, changes)
    expected = logits_of(base)
    assert (expected - unchanged).abs().max() > 1e-2, "a trainer that ignored the changes would pass"
    torch.testing.assert_close(cairn.logits("base", "base", TOKENS), expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", ["gpt2", "gpt2-untied", "llama-untied", "qwen2", "qwen3-biased"])
def test_the_optimizer_has_the_parameters_in_the_order_of_transformers(cairn, name):
    model = oracle.build(name)
    model.config.save_pretrained(cairn.folder / "base")
    assert cairn.parameter_order("base") == [name for name, _ in model.named_parameters()]


@pytest.mark.parametrize(("architecture", "window"), [("mistral", 0), ("qwen3", 5)])
def test_a_new_model_exports_what_it_was_configured_as(cairn, architecture, window):
    cairn.train(f"model={{architecture='{architecture}', layers=2, hidden_size=32, sliding_window={window}}}")
    export = cairn.folder / "run/export/step-3"
    model = oracle.load(export)
    assert (model.config.model_type, model.config.sliding_window) == (architecture, window or None)
    assert oracle.logit_error(model, TOKENS[:16], cairn.logits(export, "run/state", TOKENS[:16])) < 1e-4


def test_a_qwen_fine_tunes_through_a_stop_and_exports(cairn):
    oracle.build("qwen2").to(torch.bfloat16).save_pretrained(cairn.folder / "base")
    train = ["train", "run.toml", "--nproc=2", "--set=model.from=base", "--set=train.strategy=zero3"]
    cairn.run(*train, "--set=run.dir=whole")
    cairn.run(*train, "--stop-after=1")
    assert "warning" not in cairn.log_of(*train)

    assert cairn.contents("run/export/step-3") == cairn.contents("whole/export/step-3")
    assert cairn.metrics()[-1]["loss"] < cairn.metrics()[0]["loss"]
    expected = logits_of(cairn.folder / "run/export/step-3")
    torch.testing.assert_close(cairn.logits("base", "run/state", TOKENS), expected, rtol=0, atol=1e-4)
