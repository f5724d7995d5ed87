"""`model.from` takes weights in any form that Cairn reads, but not quantized ones."""

import oracle
import pytest
import torch
import torch.distributed.checkpoint as dcp
from safetensors.torch import load_file, save_file

TOKENS = torch.tensor([list(b"81 stones, 100 s")])
KEYS = (
    "model={architecture='llama', layers=2, hidden_size=32, intermediate_size=43, heads=4, kv_heads=2, rope_theta=50,"
    " norm_epsilon=1e-6}"
)


def assert_starts_from(cairn, model, *settings):
    cairn.train(*settings, "train.steps=0")
    assert torch.equal(oracle.load(cairn.folder / "run/export/step-0")(TOKENS).logits, model(TOKENS).logits)


def test_a_folder_with_pytorch_model_bin(cairn):
    model = oracle.build("qwen2")
    model.config.save_pretrained(cairn.folder / "base")
    torch.save(model.state_dict(), cairn.folder / "base/pytorch_model.bin")
    assert_starts_from(cairn, model, "model.from=base")


def test_a_variant_beside_other_weights(cairn):
    model = oracle.build("qwen3")
    model.save_pretrained(cairn.folder / "base")
    model.half().save_pretrained(cairn.folder / "half", variant="fp16")
    (cairn.folder / "half/model.fp16.safetensors").rename(cairn.folder / "base/model.fp16.safetensors")
    rounded = oracle.build("qwen3")
    rounded.load_state_dict(model.state_dict())
    assert_starts_from(cairn, rounded, "model.from=base/model.fp16.safetensors")


def test_a_part_of_a_file_beside_a_config_json(cairn):
    model = oracle.build("mistral")
    model.config.save_pretrained(cairn.folder / "base")
    zeros = {name: torch.zeros_like(tensor) for name, tensor in model.state_dict().items()}
    torch.save({"model": zeros, "state_dict": model.state_dict()}, cairn.folder / "base/last.pt")
    assert_starts_from(cairn, model, "model.from=base/last.pt#state_dict")


@pytest.mark.filterwarnings("ignore:torch.distributed is")
@pytest.mark.parametrize("source", ["weights.safetensors", "dcp"])
def test_weights_that_the_keys_describe(cairn, source):
    model = oracle.build("llama")
    weights = {name: parameter.detach() for name, parameter in model.named_parameters()}
    if source == "dcp":
        dcp.save({"model": weights}, checkpoint_id=cairn.folder / source)
    else:
        save_file(weights, cairn.folder / source)
    assert "set model.architecture" in cairn.log_of("train", "run.toml", f"--set=model.from={source}", status=2)
    assert_starts_from(cairn, model, KEYS, f"model.from={source}")


def test_weights_that_the_described_model_lacks_are_refused_unless_the_load_is_partial(cairn):
    weights = {name: parameter.detach() for name, parameter in oracle.build("llama").named_parameters()}
    bias, frequencies = "model.layers.0.self_attn.q_proj.bias", "model.layers.0.self_attn.rotary_emb.inv_freq"
    save_file(weights | {bias: torch.ones(32), frequencies: torch.ones(4)}, cairn.folder / "qwen.safetensors")
    settings = (KEYS, "model.from=qwen.safetensors", "train.steps=0")
    error = cairn.log_of("train", "run.toml", *(f"--set={setting}" for setting in settings), status=1)
    assert f"lacks: {bias}. Check model.architecture" in error
    cairn.train(*settings, "resume.partial=true")


@pytest.mark.parametrize("partial", ["false", "true"])
def test_fp8_weights_are_refused_though_the_config_does_not_declare_them(cairn, partial):
    oracle.build("qwen3").save_pretrained(cairn.folder / "base")
    file, name = cairn.folder / "base/model.safetensors", "model.layers.1.mlp.up_proj.weight"
    weights = load_file(file)
    save_file(weights | {name: weights[name].to(torch.float8_e4m3fn)}, file)
    error = cairn.log_of("train", "run.toml", "--set=model.from=base", f"--set=resume.partial={partial}", status=2)
    assert "is quantized" in error
    assert name in error
