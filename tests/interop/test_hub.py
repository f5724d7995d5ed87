"""A real model, fine-tuned on real prose, killed, resumed and exported."""

import shutil
import subprocess
from array import array
from pathlib import Path

import httpx
import oracle
import pytest
import torch
from huggingface_hub import snapshot_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from programs import SOURCE_DIR
from safetensors.torch import load_file
from transformers import AutoTokenizer

STEPS = 8


def download(name):
    try:
        patterns = ["config.json", "generation_config.json", "model.safetensors", "tokenizer*", "vocab.json", "*.txt"]
        return snapshot_download(name, allow_patterns=patterns)
    except (LocalEntryNotFoundError, HfHubHTTPError, httpx.TransportError) as error:
        pytest.skip(f"the Hugging Face Hub cannot be reached: {error}")


def prose():
    """The licences that Debian ships, or on other systems, Cairn's own documentation."""
    files = sorted(Path("/usr/share/common-licenses").glob("*GPL-3")) or sorted(SOURCE_DIR.glob("docs/*.md"))
    return " ".join(word for file in files for word in file.read_text().split())


@pytest.mark.hub
def test_distilgpt2_is_fine_tuned_killed_resumed_and_exported(cairn):
    base = download("distilbert/distilgpt2")
    ids = AutoTokenizer.from_pretrained(base)(prose(), verbose=False).input_ids
    (cairn.folder / "tokens.bin").write_bytes(array("H", ids).tobytes())
    settings = [
        f"model.from={base}",
        "data={path='tokens.bin', format='uint16', sequence_length=64, batch_size=4}",
        f"train={{steps={STEPS}, strategy='zero1', log_every=1}}",
        "optimizer.lr=5e-5",
        "eval={max_samples=4, every={steps=3}}",
        "checkpoint.state={plugin='zero_sharded', every={steps=3}, keep={last=1}, mode='sync'}",
        "checkpoint.export.options.compression=zstd",
    ]

    command = cairn.train_command(*settings, ranks=2)
    with subprocess.Popen(command, cwd=cairn.folder, stderr=subprocess.PIPE, text=True) as job:
        for line in job.stderr:
            print(line, end="")
            if f"step 4/{STEPS}" in line:
                job.kill()
    assert job.returncode == -9
    before = cairn.metrics()

    cairn.train(*settings, ranks=2)
    after = cairn.metrics()
    assert after[: len(before)] == before
    assert (cairn.folder / "run/metrics.dropped.jsonl").read_text().startswith('{"step":4,'), "it did not resume"
    assert after[-1]["eval_loss"] < after[2]["eval_loss"] < 5

    cairn.run("unpack", f"run/export/step-{STEPS}", "model")
    model = oracle.load(cairn.folder / "model")
    tokenizer = AutoTokenizer.from_pretrained(cairn.folder / "model")
    prompt = tokenizer("You may convey verbatim copies of the", return_tensors="pt")
    tokens = model.generate(**prompt, min_new_tokens=16, max_new_tokens=16, do_sample=False)[0].tolist()
    print(repr(tokenizer.decode(tokens)))
    assert len(tokens) == prompt.input_ids.numel() + 16
    assert oracle.logit_error(model, tokens, cairn.logits("model", f"run/state/step-{STEPS}", tokens)) < 1e-4
    shutil.rmtree(cairn.folder)  # 1.6 GB, which pytest would keep


@pytest.mark.hub
def test_import_and_export_return_every_weight_of_distilgpt2_unchanged(cairn):
    base = download("distilbert/distilgpt2")
    cairn.train(
        f"model.from={base}",
        "data.format=bytes",
        "train.steps=0",
        "checkpoint={export={plugin='hf_export'}}",
        "checkpoint.export.options.compression=planes",
    )
    cairn.run("unpack", "run/export", "model")
    original = load_file(Path(base, "model.safetensors"))
    # The folder also stores each layer's causal mask, which is no weight.
    weights = {name: tensor for name, tensor in original.items() if not name.endswith(".attn.bias")}
    torch.testing.assert_close(load_file(cairn.folder / "model/model.safetensors"), weights, rtol=0, atol=0)
    shutil.rmtree(cairn.folder)
