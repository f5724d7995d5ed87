"""Folders of PyTorch Distributed Checkpoint, read by torch_files."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint._extension import StreamTransformExtension
from torch.distributed.checkpoint.filesystem import SerializationFormat
from torch_files_checks import assert_same_bits, converted, flip_bit_of, refusal
from torch_files_host import Opened

pytestmark = pytest.mark.filterwarnings("ignore:torch.distributed is")


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dcp")
    subprocess.run([sys.executable, Path(__file__).with_name("write_dcp.py")], cwd=folder, check=True, timeout=300)
    return folder


def save(state, folder, planner=None, **options):
    dcp.save(state, storage_writer=dcp.FileSystemWriter(folder, sync_files=False, **options), planner=planner)
    return folder


def test_the_chunks_of_four_ranks_are_joined(cairn, written):
    whole = torch.load(written / "whole.pt")
    assert_same_bits(converted(cairn, written / "sharded"), whole)
    opened = Opened(written / "sharded")
    optimizer = opened.value()["app"]["optim"]
    assert optimizer["param_groups"] == [{"lr": 0.5, "params": ["rows"]}]
    assert torch.equal(optimizer["state"]["rows"]["exp_avg"], whole["rows"] * 2)
    box = whole["tiles"][2:6, 500:1090].reshape(-1)
    assert torch.equal(opened.read("tiles", "default", [2, 500], [4, 590], 70, 2000), box[70:2000])


def test_dtensors_in_a_plain_file_are_refused_by_name(cairn, written):
    assert "the weight 'rows'" in (log := refusal(cairn, written / "dtensors.pt", 2))
    assert "DTensor" in log


def test_weights_at_the_top_are_told_from_the_state_beside_them(tmp_path):
    weights = {"layers.0.weight": torch.randn(3, 2).t(), "scale": torch.tensor(2.0), "none": torch.ones(0, 2)}
    rest = {
        "optimizer": {"state.layers.0.weight.exp_avg": torch.ones(2, 3), "param_groups.layers.0.weight.lr": 0.5},
        "train_state": {"step": torch.tensor(10)},
        "dataloader": {"rank_0": b"state", "pair": (torch.ones(2), 1), "lists": [1, [torch.ones(1)]]},
    }
    opened = Opened(save(weights | rest, tmp_path / "titan"))
    assert_same_bits({name: opened.read(name) for _, name in opened.weights}, weights)
    found = opened.value()
    assert repr({key: found[key] for key in rest}) == repr(rest)


def test_a_state_dict_that_was_not_flattened_is_read(cairn):
    weights = {"a.weight": torch.randn(3)}
    folder = save(weights, cairn.folder / "flat", dcp.DefaultSavePlanner(flatten_state_dict=False))
    assert_same_bits(converted(cairn, folder), weights)


def test_each_kind_of_damage_has_its_own_message(cairn, written):
    folder = shutil.copytree(written / "sharded", cairn.folder / "copy")
    chunk = torch.load(written / "whole.pt")["tiles"][:4, :550]
    (shard,) = (file for file in folder.glob("*.distcp") if chunk.contiguous().numpy().tobytes() in file.read_bytes())
    assert "name its folder" in refusal(cairn, shard, 2)
    flip_bit_of(shard, chunk)
    assert f"{shard.name} is damaged" in refusal(cairn, folder, 1)
    shard.write_bytes(shard.read_bytes()[:-1])
    assert f"{shard.name} is cut short" in refusal(cairn, folder, 1)
    shard.unlink()
    assert f"{shard.name} is missing" in refusal(cairn, folder, 1)
    (folder / ".metadata").unlink()
    assert "no .metadata" in refusal(cairn, folder, 1)


class Unchanged(StreamTransformExtension):
    """It stands for ZStandard, which needs a package of its own."""

    @staticmethod
    def registry_name():
        return "stream.unchanged"

    @staticmethod
    def from_descriptor(version):
        return Unchanged()

    def get_descriptor(self):
        return "stream.unchanged/1"

    def transform_to(self, output):
        return output

    def transform_from(self, input):
        return input


def test_other_ways_to_write_items_are_explained(cairn):
    weights = {"weight": torch.ones(2)}
    assert "stream.unchanged/1" in refusal(cairn, save(weights, cairn.folder / "a", _extensions=[Unchanged()]), 2)
    folder = save(weights, cairn.folder / "b", serialization_format=SerializationFormat.SAFETENSORS)
    assert "without `serialization_format`" in refusal(cairn, folder, 2)
