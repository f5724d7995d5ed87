"""Folders that transformers wrote and people then changed, through the commands and the trainer."""

import json
import re
import shlex
import subprocess

import oracle
import pytest
import torch
from programs import BUILD_DIR
from safetensors import safe_open
from safetensors.torch import load_file, save_file

TOKENS = list(b"81 stones, 100 s")
PLAIN = ["--plugin=hf_export", "--option=compression=none"]


def edit_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def logits_of(model):
    with torch.no_grad():
        return model(torch.tensor([TOKENS])).logits[0]


def advised_command(message):
    return shlex.split(re.search(r"`cairn ([^`]*)`", message)[1])


def test_a_fine_tune_keeps_its_side_files_and_metadata_through_a_resume(cairn):
    base = cairn.folder / "base"
    oracle.build("llama").save_pretrained(base)
    save_file(load_file(base / "model.safetensors"), base / "model.safetensors", {"format": "pt", "rank": "8"})
    brought = {"modules.json": "[]", "1_Pooling/config.json": "{}", "LICENSE": "terms"}
    for name, text in (brought | {"pytorch_model.bin": ""}).items():
        (base / name).parent.mkdir(exist_ok=True)
        (base / name).write_text(text)

    train = ["train", "run.toml", "--set=model.from=base"]
    assert "other copies of the weights: pytorch_model.bin" in cairn.log_of(*train, "--stop-after=1")
    for name in brought:
        (base / name).unlink()
    assert "`cairn convert --plugin hf_export`" in cairn.log_of(*train)
    assert {name: (cairn.folder / "run/export/step-3" / name).read_text() for name in brought} == brought

    assert b"without the optimizer's state" in cairn.run("convert", "run/state", "weights", *PLAIN)
    assert b"without" not in cairn.run("convert", "run/export", "model", *PLAIN)
    with safe_open(cairn.folder / "model/model.safetensors", "pt") as file:
        assert file.metadata() == {"format": "pt", "rank": "8"}


def test_named_and_linked_weights_give_the_logits_that_transformers_gives(cairn):
    base = cairn.folder / "base"
    oracle.build("llama").save_pretrained(base)
    tuned = {name: tensor * 1.5 for name, tensor in load_file(base / "model.safetensors").items()}
    save_file(tuned, cairn.folder / "elsewhere", {"format": "pt"})
    (base / "tuned.safetensors").symlink_to(cairn.folder / "elsewhere")
    (base / "notes.txt").symlink_to(cairn.folder / "corpus.txt")
    edit_config(base, transformers_weights="tuned.safetensors")

    assert "--follow-links" in cairn.log_of("convert", "base", "model", *PLAIN)
    assert torch.equal(logits_of(oracle.load(cairn.folder / "model")), logits_of(oracle.load(base)))
    cairn.run("convert", "base", "model", *PLAIN, "--follow-links", "--overwrite")
    assert cairn.contents("model")["notes.txt"] == cairn.corpus

    assert "--weights skips other copies" in cairn.log_of("diff", "base", "model", status=1)
    assert "model.safetensors" in cairn.log_of("diff", "base", "model", "--weights")


def test_the_advice_for_an_edited_config_works(cairn):
    oracle.build("llama").save_pretrained(cairn.folder / "base")
    cairn.run("convert", "base", "my export", "--plugin=hf_export")
    edit_config(cairn.folder / "my export", max_position_embeddings=64)

    command = advised_command(cairn.log_of("unpack", "my export", "model", status=1))
    assert advised_command(cairn.log_of("verify", "my export", status=1)) == command
    cairn.run(*command)
    cairn.run("unpack", "my export", "model")
    assert oracle.load(cairn.folder / "model").config.max_position_embeddings == 64


def test_the_advice_gets_an_export_into_a_repository(cairn):
    oracle.build("llama").save_pretrained(cairn.folder / "base")
    head = cairn.folder / "my repo/.git/HEAD"
    head.parent.mkdir(parents=True)
    head.write_text("history")
    overwrite = ["convert", "base", "my repo", *PLAIN, "--overwrite"]

    copy = re.search(r"`(cp [^`]*)`", cairn.log_of(*overwrite, status=2))[1]
    cairn.run("convert", "base", "NAME", *PLAIN)
    subprocess.run(shlex.split(copy), cwd=cairn.folder, check=True)
    cairn.run("verify", "my repo")
    cairn.run(*overwrite)
    assert head.read_text() == "history"


def test_a_shell_in_an_overwritten_folder_is_told_how_to_get_back_in(cairn):
    oracle.build("llama").save_pretrained(cairn.folder / "base")
    cairn.run("convert", "base", "export", *PLAIN)

    def overwrite_then(command):
        script = f'"$0" convert ../base . --plugin=hf_export --overwrite && {command}'
        shell = ["sh", "-c", script, BUILD_DIR / "bin/cairn"]
        return subprocess.run(shell, cwd=cairn.folder / "export", capture_output=True, text=True)

    lost = overwrite_then('"$0" verify .')
    assert lost.returncode == 2
    after_overwrite, after_verify = re.findall(r"`(cd [^`]*)`", lost.stderr)
    for advice in (after_overwrite, after_verify):
        assert ".: OK" in overwrite_then(f'{advice} && "$0" verify .').stdout


def test_a_chain_of_urls_is_no_local_folder(cairn):
    oracle.build("llama").save_pretrained(cairn.folder / "base")
    assert "is a URL" in cairn.log_of("convert", "base", "simplecache::s3://b/x", *PLAIN, status=2)
    assert not (cairn.folder / "simplecache::s3:").exists()
    cairn.run("convert", "base", "./simplecache::s3://b/x", *PLAIN)


@pytest.mark.parametrize("name", ["llama", "gpt2-untied"])
def test_the_advice_works_for_a_head_that_the_config_is_wrong_about(cairn, name):
    model = oracle.build(name)
    model.save_pretrained(cairn.folder / "base")
    edit_config(cairn.folder / "base", tie_word_embeddings=not model.config.tie_word_embeddings)

    error = cairn.log_of("train", "run.toml", "--set=model.from=base", status=1)
    setting = re.search(r"set (model.tie_embeddings = \w+)", error)[1]
    cairn.train("model.from=base", "train.steps=0", setting.replace(" ", ""))
    assert torch.equal(logits_of(oracle.load(cairn.folder / "run/export/step-0")), logits_of(model))
