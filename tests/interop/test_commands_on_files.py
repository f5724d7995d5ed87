"""The commands, given one file or a folder that the real PyTorch or safetensors has written."""

import argparse
import contextlib
import json
import os
import pty
import subprocess

import pytest
import safetensors.torch
import torch
import torch.distributed.checkpoint as dcp
from programs import BUILD_DIR
from torch.distributed.checkpoint.state_dict import get_state_dict

PLAIN = ("--plugin=hf_export", "--option=compression=none")
MIB = 1 << 20

pytestmark = pytest.mark.filterwarnings("ignore:torch.distributed is")


def trained(steps=1):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Linear(8, 2))
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(steps):
        model(torch.ones(4)).sum().backward()
        optimizer.step()
    return model, optimizer


def save_file(path, **more):
    model, optimizer = trained()
    path.parent.mkdir(exist_ok=True)
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": 10, **more}, path)
    return model.state_dict()


def save_dcp(path, change=lambda state: None):
    weights, state = get_state_dict(*trained())
    change(state["state"])
    # With a file for each item, some have no weights.
    writer = dcp.FileSystemWriter(path, single_file_per_rank=False, sync_files=False)
    dcp.save({"model": weights, "optimizer": state, "step": 10}, storage_writer=writer, no_dist=True)
    return weights


SOURCES = {"ckpt.pt": save_file, "dcp": save_dcp}


def result_of(cairn, *arguments, status=0):
    """The output and then the log."""
    result = subprocess.run([BUILD_DIR / "bin/cairn", *arguments], cwd=cairn.folder, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def assert_has_weights(folder, weights):
    torch.testing.assert_close(safetensors.torch.load_file(folder / "model.safetensors"), dict(weights), rtol=0, atol=0)


def flip_a_bit_of(tensor, source):
    elements = tensor.numpy().tobytes()
    file = next(each for each in (source, *source.glob("*")) if each.is_file() and elements in each.read_bytes())
    data = bytearray(file.read_bytes())
    data[data.index(elements) + 1] ^= 1
    file.write_bytes(data)


def test_a_named_file_is_converted_beside_its_neighbours_and_without_them(cairn):
    downloads = cairn.folder / "downloads"
    weights = save_file(downloads / "ckpt.pt")
    for name in ("taxes.pdf", "config.json", "other.pt", ".hidden"):
        (downloads / name).write_text("mine")
    told = result_of(cairn, "convert", "downloads/ckpt.pt", "downloads/model", *PLAIN)
    assert not any(name in told for name in ("taxes", "other.pt", "hidden"))
    assert list(cairn.contents("downloads/model")) == ["model.safetensors"]
    assert_has_weights(downloads / "model", weights)
    for taken in ("downloads", "downloads/ckpt.pt", "."):
        assert "overlap" in result_of(cairn, "convert", "downloads/ckpt.pt", taken, *PLAIN, "--overwrite", status=2)


def test_the_weights_of_a_model_folder_bring_its_side_files_even_as_links_into_a_cache(cairn):
    blobs, snapshot = cairn.folder / "models--a--b/blobs", cairn.folder / "models--a--b/snapshots/1"
    blobs.mkdir(parents=True)
    snapshot.mkdir(parents=True)
    weights = trained()[0].state_dict()
    torch.save(weights, blobs / "1f")
    (blobs / "2f").write_text('{"model_type": "tiny"}')
    (snapshot / "pytorch_model.bin").symlink_to("../../blobs/1f")
    (snapshot / "config.json").symlink_to("../../blobs/2f")
    cairn.run("convert", snapshot / "pytorch_model.bin", "model", *PLAIN)
    assert sorted(cairn.contents("model")) == ["config.json", "model.safetensors"]
    assert_has_weights(cairn.folder / "model", weights)


def test_a_link_to_elsewhere_is_read_and_is_a_base_under_its_own_name(cairn):
    save_file(cairn.folder / "ckpt.pt")
    (cairn.folder / "links").mkdir()
    safetensors.torch.save_file(trained(2)[0].state_dict(), cairn.folder / "blob")
    (cairn.folder / "links/base.safetensors").symlink_to("../blob")
    (cairn.folder / "links/tuned.pt").symlink_to("../ckpt.pt")
    delta = ("--option=delta=base_model", "--option=base_model=links/base.safetensors")
    cairn.run("convert", "links/tuned.pt", "delta", "--plugin=hf_export", *delta)
    assert "links/base.safetensors" in result_of(cairn, "verify", "delta")
    assert "identical" in result_of(cairn, "diff", "delta", "ckpt.pt", "--weights")


def test_a_part_chooses_the_weights_for_a_source_and_for_a_base(cairn):
    ema = trained(3)[0].state_dict()
    save_file(cairn.folder / "ckpt.pt", ema=ema)
    cairn.run("convert", "ckpt.pt#ema", "ema", *PLAIN)
    assert_has_weights(cairn.folder / "ema", ema)
    delta = ("--option=delta=base_model", "--option=base_model=ckpt.pt#ema")
    cairn.run("convert", "ckpt.pt#model", "delta", "--plugin=hf_export", *delta)
    assert "identical" in result_of(cairn, "diff", "delta", "ckpt.pt#model", "--weights")


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("", "empty"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("<!DOCTYPE html><html>", "web page"),
        ("GGUF and so on", "GGUF"),
        ("Dear reader,", "no plugin recognizes its format"),
    ],
)
def test_a_file_that_no_plugin_recognizes_is_refused_with_the_cause(cairn, contents, cause):
    (cairn.folder / "download").write_text(contents)
    assert cause in result_of(cairn, "inspect", "download", status=2)


def test_a_plugin_that_only_reads_is_listed_and_checked_as_such_and_never_writes(cairn):
    save_file(cairn.folder / "ckpt.pt")
    assert any(
        line.startswith("torch_files") and "read-only" in line for line in result_of(cairn, "plugins").split("\n")
    )
    assert "only reads" in result_of(cairn, "plugins", "check", BUILD_DIR / "lib/cairn/plugins/libcairn_torch_files.so")
    assert "only reads" in result_of(cairn, "convert", "ckpt.pt", "out", "--plugin=torch_files", status=2)
    assert "only reads" in result_of(cairn, "train", "run.toml", "--set=checkpoint.state.plugin=torch_files", status=2)
    advice = result_of(cairn, "unpack", "ckpt.pt", "out", status=2).split("`")[1].split()
    cairn.run(*advice[1:])
    assert list(cairn.contents("out")) == ["model.safetensors"]


@pytest.mark.parametrize("source", SOURCES)
def test_an_export_names_what_it_leaves_out_but_not_each_tensor_of_the_optimizer(cairn, source):
    weights = SOURCES[source](cairn.folder / source)
    told = result_of(cairn, "convert", source, "model", *PLAIN)
    assert "without the optimizer's state" in told
    assert "which are not the weights: step\n" in told
    assert "exp_avg" not in told
    assert "not carried over" not in told
    assert_has_weights(cairn.folder / "model", weights)
    assert json.loads(cairn.run("inspect", "model", "--json"))["values"] == {}
    assert "identical" in result_of(cairn, "diff", source, "model", "--weights")


@pytest.mark.parametrize("source", SOURCES)
def test_resumable_conversions_keep_all_that_the_source_holds(cairn, source):
    weights = SOURCES[source](cairn.folder / source)
    assert "without" not in result_of(cairn, "convert", source, "full", "--plugin=ddp_full")
    cairn.run("convert", "full", "sharded", "--plugin=zero_sharded", "--world-size=3")
    assert "identical: 16 tensors and " in result_of(cairn, "diff", source, "sharded")
    original, converted = (json.loads(cairn.run("inspect", each, "--json")) for each in (source, "sharded"))
    assert converted["contents"] == original["contents"]
    assert converted["resumable"]
    assert "without the optimizer's state" in result_of(cairn, "convert", "sharded", "model", *PLAIN)
    assert_has_weights(cairn.folder / "model", weights)


@pytest.mark.parametrize("source", SOURCES)
def test_damage_is_found_before_anything_is_committed_or_reported(cairn, source):
    weights = SOURCES[source](cairn.folder / source)
    assert "OK (16 tensors" in result_of(cairn, "verify", source)
    cairn.run("convert", source, "sound", *PLAIN)
    flip_a_bit_of(weights["0.weight"], cairn.folder / source)
    for command in (("verify", source), ("convert", source, "model", *PLAIN), ("diff", "sound", source, "--weights")):
        told = result_of(cairn, *command, status=1)
        assert "damaged" in told
        assert "differ" not in told
    assert not [name for name in os.listdir(cairn.folder) if "model" in name]


def test_a_file_with_no_weights_is_not_exported(cairn):
    torch.save(trained()[1].state_dict(), cairn.folder / "optimizer.pt")
    assert "no weights" in result_of(cairn, "convert", "optimizer.pt", "model", *PLAIN, status=2)


def test_verify_does_not_vouch_for_a_format_with_no_checksums(cairn):
    safetensors.torch.save_file({"a": torch.ones(1)}, cairn.folder / "a.safetensors")
    assert "no checksums" in result_of(cairn, "verify", "a.safetensors", status=1)


def test_verify_does_not_vouch_for_a_folder_whose_other_files_may_hold_tensors(cairn):
    save_file(cairn.folder / "ckpt.pt")
    save_file(cairn.folder / "lost/extra.pt")
    (cairn.folder / "lost/notes.txt").write_text("words")
    assert "OK" in result_of(cairn, "verify", "lost")
    cairn.run("convert", "ckpt.pt", "full", "--plugin=ddp_full")
    (cairn.folder / "full/default").rename(cairn.folder / "lost/default")
    told = result_of(cairn, "verify", "lost", status=1)
    assert "were not checked: default/model" in told
    assert "OK" not in told
    assert "OK" in result_of(cairn, "verify", "lost/extra.pt")


def test_diff_of_weights_needs_some_and_names_the_keys_that_it_passes_over(cairn):
    for number in (1, 2):
        torch.save({"step": torch.tensor(number), "lr": 0.1}, cairn.folder / f"none{number}.pt")
        save_file(cairn.folder / f"ema{number}.pt", ema=trained(number)[0].state_dict())
    assert "leave out --weights" in result_of(cairn, "diff", "none1.pt", "none2.pt", "--weights", status=2)
    assert "do not count: ema, optimizer, step" in result_of(cairn, "diff", "ema1.pt", "ema2.pt", "--weights")


def test_inspect_shows_what_a_file_holds_and_whether_a_run_can_resume_from_it(cairn):
    weights = save_file(cairn.folder / "ckpt.pt", args=argparse.Namespace(lr=1))
    rows = [line.split(maxsplit=1) for line in result_of(cairn, "inspect", "ckpt.pt").splitlines()]
    assert ["resumable", "yes"] in rows
    assert ["step", "10"] in rows
    holds = {row["key"]: row["holds"] for row in json.loads(cairn.run("inspect", "ckpt.pt", "--json"))["contents"]}
    assert list(holds) == ["optimizer", "step", "args"]
    assert "4 parameters by position" in holds["optimizer"]
    assert "not read" in holds["args"]

    torch.save(weights, cairn.folder / "weights.pt")
    assert not json.loads(cairn.run("inspect", "weights.pt", "--json"))["resumable"]


def test_diff_compares_the_other_tensors_and_the_values_of_two_files(cairn):
    save_file(cairn.folder / "a.pt", noise=torch.zeros(2), note="same", scale=1)
    save_file(cairn.folder / "b.pt", noise=torch.ones(2), note="same", scale=1.0, step=11, extra=[1])
    told = result_of(cairn, "diff", "a.pt", "b.pt", status=1)
    rows = dict(line.split(maxsplit=1) for line in told.splitlines())
    assert rows["step"] == "10 against 11"
    assert rows["scale"] == "1 against 1.0"
    assert rows["extra"] == "only in the second"
    assert "2 of 2 elements differ" in rows["checkpoint/noise"]
    assert "note" not in told
    assert "optimizer" not in told
    assert "identical: 4 tensors," in result_of(cairn, "diff", "a.pt", "b.pt", "--weights")


def test_diff_compares_optimizer_state_that_has_names_as_slots(cairn):
    save_dcp(cairn.folder / "a")
    save_dcp(cairn.folder / "b", lambda state: state["1.bias"]["exp_avg"].add_(1))
    told = result_of(cairn, "diff", "a", "b", status=1)
    assert "default/1.bias:exp_avg " in told
    assert "different: 1 of 16 tensors" in told


def test_diff_names_what_it_could_not_compare_and_does_not_call_that_identical(cairn):
    save_file(cairn.folder / "args.pt", args=argparse.Namespace(lr=1))
    save_file(cairn.folder / "ckpt.pt")
    save_dcp(cairn.folder / "dcp")
    for first, second, key in (("args.pt", "args.pt", "args"), ("ckpt.pt", "dcp", "optimizer")):
        told = result_of(cairn, "diff", first, second, status=1)
        assert told.startswith(f"{key}  not compared")
        assert "identical" not in told
        assert told.splitlines()[1].startswith("no difference in")
        assert "identical" in result_of(cairn, "diff", first, second, "--weights")
    assert "left out: args" in result_of(cairn, "convert", "args.pt", "full", "--plugin=ddp_full")


@pytest.mark.parametrize("source", SOURCES)
def test_a_conversion_of_many_windows_shows_its_progress_and_keeps_every_bit(cairn, source):
    weights = {name: torch.arange(9 * MIB + 1, dtype=torch.int32) + start for start, name in enumerate("ba")}
    if source == "dcp":
        dcp.save(weights, checkpoint_id=cairn.folder / source, no_dist=True)
    else:
        torch.save(weights, cairn.folder / source)
    screen, terminal = pty.openpty()
    command = ["env", "-u", "CAIRN_LOG", "TERM=xterm", BUILD_DIR / "bin/cairn", "convert", source, "model", *PLAIN]
    shown = b""
    with subprocess.Popen(command, cwd=cairn.folder, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        # Linux reports the end of a terminal's output as an error.
        with open(screen, "rb", buffering=0) as output, contextlib.suppress(OSError):
            while piece := output.read(4096):
                shown += piece
    assert process.returncode == 0
    assert b"converting 100% of 75.5 MB" in shown
    assert_has_weights(cairn.folder / "model", weights)


def test_a_file_in_a_bucket_is_converted_there(tmp_path):
    if not (BUILD_DIR / "lib/cairn/plugins/libcairn_s3.so").exists():
        pytest.skip("this build has no S3 plugin")
    # Only such a build has boto3.
    from s3_server import running_server
    from workplace import Workplace

    ema = trained(3)[0].state_dict()
    save_file(tmp_path / "ckpt.pt", ema=ema)
    with running_server(tmp_path / "server") as server:
        place = Workplace(server, tmp_path)
        place.write("ckpt.pt", (tmp_path / "ckpt.pt").read_bytes())
        place.write("taxes.txt", b"mine")
        assert "taxes" not in place.cairn("convert", place.url("ckpt.pt#ema"), place.url("model"), *PLAIN)
        assert "OK" in place.cairn("verify", place.url("ckpt.pt#ema"))
        place.download("model", "model")
    assert_has_weights(tmp_path / "model", ema)
