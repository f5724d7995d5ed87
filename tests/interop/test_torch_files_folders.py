"""Model folders whose weights are .bin files."""

import json

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch_files_checks import assert_same_bits, converted, refusal
from torch_files_host import Opened


def random_weights():
    return {"a.weight": torch.randn(2, 3), "b.weight": torch.randn(4)}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/config.json").write_text("{}")
    (tmp_path / "model/vocab.txt").write_text("words")
    return tmp_path / "model"


def write_shards(folder, weights, variant=""):
    files = {name: f"pytorch_model{variant}-0000{i}-of-00002.bin" for i, name in enumerate(weights, 1)}
    for name, file in files.items():
        torch.save({name: weights[name]}, folder / file)
    (folder / f"pytorch_model.bin.index{variant}.json").write_text(json.dumps({"weight_map": files}))


def names_in(folder):
    return {str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file() and "cairn" not in file.name}


@pytest.mark.parametrize(
    ("stored", "exported"),
    [
        ("pytorch_model.bin", "model.safetensors"),
        ("pytorch_model.fp32.bin", "model.fp32.safetensors"),
        ("adapter_model.bin", "adapter_model.safetensors"),
        ("diffusion_pytorch_model.bin", "diffusion_pytorch_model.safetensors"),
    ],
)
def test_weights_come_back_under_their_own_name_with_the_side_files(cairn, folder, stored, exported):
    weights = random_weights()
    torch.save(weights, folder / stored)
    for source in (folder, folder / stored):
        assert_same_bits(converted(cairn, source, exported), weights)
        assert names_in(cairn.folder / "out") == {"config.json", "vocab.txt", exported}


def test_an_index_joins_its_shards_and_a_part_chooses_a_variant(cairn, folder):
    plain, other = random_weights(), random_weights()
    write_shards(folder, plain)
    write_shards(folder, other, ".ema")
    assert_same_bits(converted(cairn, "model"), plain)
    assert names_in(cairn.folder / "out") == {"config.json", "vocab.txt", "model.safetensors"}
    assert Opened(folder.parent / "model/pytorch_model-00001-of-00002.bin").text() == ""
    assert_same_bits(converted(cairn, "model#ema", "model.ema.safetensors"), other)
    assert "model#ema" in refusal(cairn, "model#fp16", 2)

    torch.save({}, folder / "pytorch_model-00002-of-00002.bin")
    assert "lacks b.weight" in refusal(cairn, "model", 1)
    (folder / "pytorch_model-00002-of-00002.bin").unlink()
    assert "pytorch_model-00002-of-00002.bin is missing" in refusal(cairn, "model", 1)
    for index in folder.glob("*.index*"):
        index.unlink()
    assert "not their index" in refusal(cairn, "model", 2)


def test_safetensors_win_over_bin(cairn, folder):
    weights = random_weights()
    torch.save(random_weights(), folder / "pytorch_model.bin")
    save_file(weights, folder / "model.safetensors")
    assert_same_bits(converted(cairn, "model"), weights)


def test_a_trainers_state_comes_along_but_is_not_needed(cairn, folder):
    weights = random_weights()
    torch.save(weights, folder / "pytorch_model.bin")
    torch.save({"state": {}, "param_groups": [{"lr": 0.5}]}, folder / "optimizer.pt")
    torch.save({"cpu": torch.get_rng_state()}, folder / "rng_state.pth")
    assert "optimizer" in cairn.run("inspect", "model").decode()
    (folder / "optimizer.pt").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert_same_bits(converted(cairn, "model"), weights)


def test_a_pipeline_has_a_model_for_each_part(cairn):
    parts = {"unet/diffusion_pytorch_model": random_weights(), "text_encoder/pytorch_model": random_weights()}
    for name, weights in parts.items():
        file = cairn.folder / f"pipeline/{name}.bin"
        file.parent.mkdir(parents=True)
        torch.save(weights, file)
        (file.parent / "config.json").write_text("{}")
    (cairn.folder / "pipeline/scheduler").mkdir()
    for name in ("model_index.json", "scheduler/scheduler_config.json"):
        (cairn.folder / "pipeline" / name).write_text("{}")
    unet, encoder = parts.values()
    assert_same_bits(converted(cairn, "pipeline", "unet/diffusion_pytorch_model.safetensors"), unet)
    assert_same_bits(load_file(cairn.folder / "out/text_encoder/model.safetensors"), encoder)
    assert {"model_index.json", "scheduler/scheduler_config.json", "unet/config.json"} < names_in(cairn.folder / "out")
