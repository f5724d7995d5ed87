"""Python's safetensors and the stock zstd read what the plugins write, as docs/plugins.md says they do."""

import os
import subprocess

import pytest
import torch
from documented_readers import load_ddp_full, load_zero_sharded
from safetensors.torch import load_file


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    subprocess.run([os.environ["CAIRN_WRITE_SAMPLES"], folder], check=True)
    return folder


def assert_is_the_truth(state, samples):
    truth = {path.name: path.read_bytes() for path in (samples / "truth").iterdir()}
    assert {key: bytes(tensor.flatten().view(torch.uint8).tolist()) for key, tensor in state.items()} == truth
    assert state["hybrid"].shape == (5, 6)
    for key, tensor in state.items():
        assert tensor.dtype == getattr(torch, key, torch.float32)


def test_ddp_full_is_a_state_dict(samples):
    assert_is_the_truth(load_ddp_full(samples / "ddp_full/default"), samples)


def test_zero_sharded_slices_reassemble(samples):
    assert_is_the_truth(load_zero_sharded(samples / "zero_sharded/default"), samples)


def test_the_stock_zstd_unpacks_an_export(samples):
    subprocess.run(["zstd", "-d", samples / "hf_export/model.safetensors.zst"], check=True)
    state = load_file(samples / "hf_export/model.safetensors")
    assert "tied" not in state
    assert_is_the_truth(state | {"tied": state["hybrid"]}, samples)
