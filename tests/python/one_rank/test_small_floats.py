"""Floats of eight bits or fewer are stored and loaded as the bytes that they are."""

import json
import struct
from pathlib import Path

import pytest
import torch
from hub_models import small_gpt2
from runs import config
from safetensors.torch import load_file, save_file
from torch import nn

import cairn

DTYPES = ["float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu", "float4_e2m1fn_x2"]


def module_of(first):
    """Its buffers are transposed, so they cannot be copied as one stretch of memory."""
    module = nn.Module()
    for name in DTYPES:
        elements = torch.arange(first, first + 6, dtype=torch.uint8).view(2, 3)
        module.register_buffer(name, elements.view(getattr(torch, name)).t())
    return module


def contents_of(tensors):
    return {name: (tensor.dtype, tensor.view(torch.uint8).tolist()) for name, tensor in tensors.items()}


def test_they_are_saved_resumed_and_loaded():
    saved, resumed = module_of(0), module_of(9)
    for module in (saved, resumed):
        with cairn.Checkpointer(config(every={"steps": 1})) as checkpoints:
            checkpoints.track("default", module)
            if checkpoints.resume().step == 0:
                checkpoints.end_step()
    assert contents_of(resumed.state_dict()) == contents_of(module_of(0).state_dict())
    assert contents_of(cairn.load_weights("run/state")) == contents_of(saved.state_dict())


def test_a_dtype_that_pytorch_lacks_is_named():
    header = json.dumps({"w": {"dtype": "F6_E2M3", "shape": [4], "data_offsets": [0, 3]}}).encode()
    Path("six.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + b"abc")
    with pytest.raises(cairn.UsageError, match="no dtype for float6_e2m3fn_packed"):
        cairn.load_weights("six.safetensors")


@pytest.mark.parametrize("dtype", [torch.float32, torch.float8_e4m3fn])
def test_a_model_does_not_take_a_quantized_weight_without_its_scale(dtype):
    stored = {"0.weight": torch.ones(2, 2).to(torch.float8_e4m3fn), "0.weight_scale": torch.ones(1)}
    save_file(stored, "quantized.safetensors")
    with cairn.Checkpointer({}) as checkpoints:
        checkpoints.track("default", nn.Sequential(nn.Linear(2, 2, bias=False)).to(dtype))
        with pytest.raises(cairn.MismatchError, match=r"is stored as float8|scales a quantized weight"):
            checkpoints.load_weights("quantized.safetensors")


def test_from_pretrained_refuses_a_quantization_that_transformers_would_pass_over():
    model = small_gpt2()
    model.config.quantization_config = {"quant_method": "unheard_of"}
    model.save_pretrained("base")
    scale = {"transformer.h.0.mlp.c_fc.weight_scale": torch.ones(1)}
    save_file(load_file("base/model.safetensors") | scale, "base/model.safetensors")
    with pytest.raises(cairn.MismatchError, match="is quantized"):
        cairn.from_pretrained("base")
