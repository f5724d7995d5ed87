"""What Cairn writes means the same to transformers, safetensors and zstd, and the other way round."""

import shutil
import subprocess

import oracle
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save_file

TOKENS = list(b"81 stones, 100 s")
SMALL = "layers=2, hidden_size=32, heads=4"


@pytest.mark.parametrize("name", oracle.CONFIGS)
def test_a_transformers_model_gives_the_same_logits(cairn, name):
    model = oracle.build(name)
    model.save_pretrained(cairn.folder / "base", max_shard_size="40KB")
    assert oracle.logit_error(model, TOKENS, cairn.logits("base", "base", TOKENS)) < 1e-4


@pytest.mark.parametrize(
    ("name", "prefix", "leftovers"),
    [
        ("gpt2", "transformer.", ["h.0.attn.bias", "h.0.attn.masked_bias"]),
        ("llama", "", ["model.layers.0.self_attn.rotary_emb.inv_freq"]),
    ],
)
def test_a_model_as_older_versions_stored_it_gives_the_same_logits(cairn, name, prefix, leftovers):
    model = oracle.build(name)
    model.config.save_pretrained(cairn.folder / "base")
    # The state dict has a copy of the tied head too.
    tensors = {key.removeprefix(prefix): tensor.clone() for key, tensor in model.state_dict().items()}
    save_file(tensors | {key: torch.ones(4) for key in leftovers}, cairn.folder / "base/model.safetensors")
    assert oracle.logit_error(model, TOKENS, cairn.logits("base", "base", TOKENS)) < 1e-4


@pytest.mark.parametrize(
    "model",
    [
        "architecture='gpt2', dropout=0.1",
        "architecture='llama', kv_heads=2, rope_theta=50",
        "architecture='llama', kv_heads=1, tie_embeddings=false",
    ],
)
def test_the_export_of_a_new_model_gives_the_logits_of_its_checkpoint(cairn, model):
    cairn.train(f"model={{{SMALL}, {model}}}", "train.strategy=zero3", "train.steps=8", ranks=2)
    export = cairn.folder / "run/export/step-8"
    assert oracle.logit_error(oracle.load(export), TOKENS, cairn.logits(export, "run/state/step-8", TOKENS)) < 1e-4


def test_zstd_and_unpack_both_give_the_plain_export(cairn):
    packed_stream = "checkpoint.packed={plugin='hf_export', options={dtype='fp32'}}"
    cairn.train(f"model={{{SMALL}}}", packed_stream, "train.strategy=zero2", ranks=2)
    plain = cairn.contents("run/export/step-3")
    packed = cairn.folder / "run/packed/step-3"

    by_hand = shutil.copytree(packed, cairn.folder / "by-hand")
    compressed = list(by_hand.glob("*.zst"))
    assert compressed
    subprocess.run(["zstd", "-d", "--rm", "-q", *compressed], check=True)
    assert cairn.contents(by_hand) == plain
    oracle.load(by_hand)

    cairn.run("unpack", packed, "unpacked")
    assert cairn.contents("unpacked") == plain


def test_a_compressed_export_is_a_base_model(cairn):
    cairn.train("run.dir=base", f"model={{{SMALL}}}", "checkpoint.export.options.compression=zstd")
    cairn.train("model.from=base/export/step-3", "train.steps=0")
    cairn.run("diff", "base/export/step-3", "run/export/step-0")


def test_safetensors_opens_every_tensor_file(cairn):
    streams = ["checkpoint.whole={plugin='ddp_full', options={max_shard_size='40KB'}}"]
    cairn.train(f"model={{{SMALL}}}", *streams, "train.strategy=zero1", "train.precision=bf16", ranks=3)

    elements = {}
    for stream in ("state", "whole", "export"):
        elements[stream] = 0
        for file in (cairn.folder / "run" / stream / "step-3").rglob("*.safetensors"):
            with safe_open(file, "pt") as tensors:
                assert tensors.metadata()["format"] == "pt"
                for tensor in map(tensors.get_tensor, tensors.keys()):
                    assert torch.isfinite(tensor).all()
                    elements[stream] += tensor.numel() if tensor.is_floating_point() else 0
    # Weights, masters and two moments, each stored once.
    parameters = oracle.load(cairn.folder / "run/export/step-3").num_parameters()
    assert elements == {"state": 4 * parameters, "whole": 4 * parameters, "export": parameters}
