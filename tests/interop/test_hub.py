"""A real model, fine-tuned on real prose, killed, resumed and exported."""

import shlex
import shutil
import subprocess
from array import array
from pathlib import Path

import oracle
import pytest
import torch
from hub import download
from programs import BUILD_DIR, SOURCE_DIR
from safetensors.torch import load_file
from transformers import AutoTokenizer

RUN, STEPS = "runs/finetune", 8
FILES = ["config.json", "generation_config.json", "model.safetensors", "tokenizer*", "vocab.json", "*.txt"]


def instructions(config):
    """The commands that the comment at the top of a config gives."""
    text = "\n".join(line[1:] for line in config.read_text().splitlines() if line.startswith("#     "))
    return [shlex.split(command) for command in text.replace("\\\n", " ").splitlines()]


@pytest.mark.hub
def test_the_shipped_config_fine_tunes_distilgpt2_through_a_kill(cairn):
    download("distilbert/distilgpt2", FILES)  # for its skip
    shutil.copytree(SOURCE_DIR / "configs", cairn.folder / "configs")
    fetch, tokenize, train, unpack = instructions(cairn.folder / "configs/finetune.toml")
    subprocess.run(fetch, cwd=cairn.folder, check=True)
    subprocess.run(tokenize, cwd=cairn.folder, check=True)
    ids = array("I", (cairn.folder / "runs/tokens.bin").read_bytes()).tolist()
    text = AutoTokenizer.from_pretrained(cairn.folder / "runs/distilgpt2").decode(ids)
    assert text == (cairn.folder / "configs/corpus.txt").read_text() + "<|endoftext|>"

    # So that step 3 is committed before the kill.
    command = [BUILD_DIR / "bin/cairn", *train[1:], "--set=checkpoint.recovery.mode=sync"]
    with subprocess.Popen(command, cwd=cairn.folder, stderr=subprocess.PIPE, text=True) as job:
        for line in job.stderr:
            print(line, end="")
            if f"step 4/{STEPS}" in line:
                job.kill()
    assert job.returncode == -9
    before = cairn.metrics(RUN)

    cairn.run(*train[1:])
    after = cairn.metrics(RUN)
    assert after[: len(before)] == before
    assert (cairn.folder / RUN / "metrics.dropped.jsonl").read_text().startswith('{"step":4,'), "it did not resume"
    assert after[-1]["eval_loss"] < after[2]["eval_loss"] < 5

    cairn.run(*unpack[1:])
    model = oracle.load(cairn.folder / RUN / "model")
    tokenizer = AutoTokenizer.from_pretrained(cairn.folder / RUN / "model")
    prompt = tokenizer("A cairn is a heap of", return_tensors="pt")
    tokens = model.generate(**prompt, min_new_tokens=16, max_new_tokens=16, do_sample=False)[0].tolist()
    print(repr(tokenizer.decode(tokens)))
    assert len(tokens) == prompt.input_ids.numel() + 16
    assert oracle.logit_error(model, tokens, cairn.logits(f"{RUN}/model", f"{RUN}/recovery", tokens)) < 1e-4
    shutil.rmtree(cairn.folder)  # 2 GB, which pytest would keep


@pytest.mark.hub
def test_import_and_export_return_every_weight_of_distilgpt2_unchanged(cairn):
    base = download("distilbert/distilgpt2", FILES)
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
