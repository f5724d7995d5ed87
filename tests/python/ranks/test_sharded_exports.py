import re
from pathlib import Path

import torch
import transformers
from hub_models import logits, write_model_folder
from jobs import run_ranks
from runs import assert_same, config
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

import cairn


def export_from_shards():
    mesh = init_device_mesh("cpu", (3,))
    with torch.device("meta"):
        model = transformers.GPT2LMHeadModel(transformers.AutoConfig.from_pretrained("base"))
    for part in (*model.transformer.h, model):
        fully_shard(part, mesh=mesh)
    model.to_empty(device="cpu")
    with cairn.Checkpointer(config(plugin="hf_export", options={"compression": "none"})) as checkpoints:
        checkpoints.track("default", model)
        checkpoints.resume()
        checkpoints.load_weights("base")


def test_sharded_ranks_load_a_folder_and_export_a_complete_one():
    write_model_folder("base")
    run_ranks(3, export_from_shards)
    exported, report = transformers.AutoModelForCausalLM.from_pretrained("run/state/latest", output_loading_info=True)
    assert not any(report.values())
    assert exported.config.architectures == ["GPT2LMHeadModel"]
    assert_same(logits(exported), logits(transformers.AutoModelForCausalLM.from_pretrained("base")))
    names = {file.name for file in Path("run/state/latest").iterdir()}
    assert names == {file.name for file in Path("base").iterdir()} | {"cairn.json"}


MODEL_BYTES = 320 << 20


def resident_bytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10


def memory_that_an_export_takes():
    model = nn.Embedding(MODEL_BYTES // 4096, 1024, device="meta")
    fully_shard(model, mesh=init_device_mesh("cpu", (2,))).to_empty(device="cpu")
    model.weight.detach().fill_(1)
    before = resident_bytes("VmRSS")
    with cairn.Checkpointer(config(plugin="hf_export", every={"steps": 1}, mode="async")) as checkpoints:
        checkpoints.track("default", model)
        checkpoints.resume()
        checkpoints.end_step()
    return resident_bytes("VmHWM") - before


def test_no_rank_gathers_the_whole_model_even_for_an_export_into_one_file():
    assert max(run_ranks(2, memory_that_an_export_takes)) < MODEL_BYTES / 2
    assert bool((cairn.load_weights("run/state")["weight"] == 1).all())
