"""Python's safetensors and the stock zstd read what the plugins write, as docs/formats.md says they do."""

import os
import shutil
import subprocess
import zlib
from pathlib import Path

import pytest
import torch
from documented_reader import checksum, load, verified_manifest
from safetensors.torch import load_file

GOLDEN = Path(__file__).parents[1] / "golden/1.0"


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


@pytest.mark.parametrize("plugin", ["ddp_full", "zero_sharded"])
def test_a_resumable_checkpoint_gives_whole_tensors(samples, plugin):
    assert_is_the_truth(load(samples / plugin), samples)


@pytest.mark.parametrize("checkpoint", ["gpt2/ddp_full/step-12", "llama/zero_sharded/step-12", "llama/none/step-12"])
def test_a_golden_checkpoint_gives_what_it_did_when_it_was_made(checkpoint):
    lines = [line.split() for line in (GOLDEN / "expected.txt").read_text().splitlines()]
    expected = {line[1]: int(line[-1], 16) for line in lines if line[0] == checkpoint}
    state = load(GOLDEN / checkpoint)
    del state["lm_head.weight"]
    assert {key: zlib.crc32(tensor.flatten().view(torch.uint8).numpy()) for key, tensor in state.items()} == expected


@pytest.mark.parametrize("name", ["cairn.json", "default/index.json"])
def test_a_changed_file_is_named(samples, tmp_path, name):
    copy = shutil.copytree(samples / "ddp_full", tmp_path / "copy")
    (copy / name).write_bytes((copy / name).read_bytes() + b" ")
    with pytest.raises(ValueError, match=name):
        verified_manifest(copy)


def test_another_plugins_checkpoint_is_refused(samples, tmp_path):
    copy = shutil.copytree(samples / "ddp_full", tmp_path / "copy")
    first, _, rest = (copy / "cairn.json").read_bytes().partition(b"\n")
    other = rest.replace(b'"ddp_full"', b'"template"')
    first = first.replace(checksum(rest).encode(), checksum(other).encode())
    (copy / "cairn.json").write_bytes(first + b"\n" + other)
    with pytest.raises(ValueError, match="another plugin"):
        load(copy)


def test_a_compressed_checkpoint_is_refused_with_the_remedy():
    with pytest.raises(ValueError, match="cairn convert"):
        load(GOLDEN.parent / "1.4/zero_sharded")


def test_the_stock_zstd_unpacks_an_export(samples):
    with pytest.raises(ValueError, match="cairn unpack"):
        load(samples / "hf_export")
    subprocess.run(["zstd", "-d", samples / "hf_export/model.safetensors.zst"], check=True)
    state = load_file(samples / "hf_export/model.safetensors")
    assert "tied" not in state
    assert_is_the_truth(state | {"tied": state["hybrid"]}, samples)
