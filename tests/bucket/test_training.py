"""The real trainer and the commands, on a bucket."""

import json
import os
import shutil
import signal
from concurrent.futures import Future

import pytest
from proxy import Fate, Proxy
from workplace import BUILD_DIR, CAIRN, SOURCE_DIR, Workplace, output_of

CONFIG = f"""
[model]
layers = 1
hidden_size = 32
heads = 2
dropout = 0.1

[data]
path = "{SOURCE_DIR}/configs/corpus.txt"
sequence_length = 16
batch_size = 6

[train]
steps = 8
strategy = "zero1"
threads = 1

[checkpoint.state]
plugin = "zero_sharded"
every = {{ steps = 2 }}
keep = {{ last = 2, best = 1, metric = "loss" }}
mode = "sync"

[checkpoint.export]
plugin = "hf_export"
options = {{ dtype = "fp32", compression = "planes" }}
"""
RUN = "mes modèles/run 1"


def training(run, *more):
    return ["train", "run.toml", f"--set=run.dir={run}", *more]


def metrics_in(text):
    return [{key: value for key, value in json.loads(line).items() if key != "saves"} for line in text.splitlines()]


@pytest.fixture(scope="module")
def place(server, tmp_path_factory):
    """With an unbroken run on two ranks in the folder `unbroken`."""
    place = Workplace(server, tmp_path_factory.mktemp("training"))
    (place.folder / "run.toml").write_text(CONFIG)
    place.cairn(*training("unbroken", "--nproc=2"))
    return place


@pytest.fixture(scope="module")
def stopped(place):
    """The key of a run in the bucket that has stopped after step 4."""
    place.cairn(*training(place.url("stopped"), "--nproc=2", "--stop-after=4"))
    return "stopped"


def require_as_unbroken(place, stream, metrics):
    assert "identical" in place.cairn("diff", "unbroken/state", stream)
    assert metrics_in(metrics) == metrics_in((place.folder / "unbroken/metrics.jsonl").read_text())


def test_a_killed_run_resumes_exactly_with_nothing_but_the_bucket(place):
    before = sorted(os.listdir(place.folder))
    job = Future()

    def judge(request):
        if not request.path.endswith("/step-6/cairn.json") or request.method != "PUT":
            return Fate.PASS
        os.killpg(job.result().pid, signal.SIGKILL)
        return Fate.HANG

    with Proxy(place.server.port, judge) as proxy:
        job.set_result(place.start([CAIRN, *training(place.url(RUN), "--nproc=2")], AWS_ENDPOINT_URL=proxy.endpoint))
        output_of(job.result())
    assert job.result().returncode == -signal.SIGKILL
    assert sorted(os.listdir(place.folder)) == before
    place.delete(f"{RUN}/.cairn-lease")  # saves the wait, which test_lease.py has

    assert "at step 4" in place.cairn(*training(place.url(RUN), "--nproc=2"))
    assert [line["step"] for line in metrics_in(place.read(f"{RUN}/metrics.dropped.jsonl"))] == [5, 6]
    require_as_unbroken(place, place.url(f"{RUN}/state/latest"), place.read(f"{RUN}/metrics.jsonl"))
    assert "identical" in place.cairn("diff", "unbroken/export", place.url(f"{RUN}/export"))
    assert "saves" in json.loads(place.read(f"{RUN}/metrics.jsonl").splitlines()[-1])
    best = place.read(f"{RUN}/state/best").decode().strip()
    assert [one["name"] for one in place.listing(place.url(RUN)) if one["best"]] == [best]


def test_a_run_that_a_stock_client_copies_down_and_up_again_goes_on_exactly(place, stopped):
    place.download(stopped, "down")
    place.cairn(*training("down", "--nproc=2", "--stop-after=6"))
    assert (place.folder / "down/state/latest").is_symlink()
    place.upload("down", "up")
    assert "up/state/latest/cairn.json" in place.keys("up/")

    output = place.cairn(*training(place.url("up"), "--nproc=2"))
    warnings = [line for line in output.splitlines() if "warning" in line]
    if place.server.kind == "seaweedfs":
        # It refuses the object `latest` until it has dropped the emptied folder of that name.
        warnings = [line for line in warnings if "/latest failed, and is tried again" not in line]
    assert warnings == []
    require_as_unbroken(place, place.url("up/state/latest"), place.read("up/metrics.jsonl"))
    assert place.keys("up/state/latest") == ["up/state/latest"]
    assert place.read("up/state/latest") == b"step-8\n"


def test_one_stream_lies_in_a_bucket_and_outlives_the_disk_in_another_layout(place):
    stream = f"--set=checkpoint.state.dir={place.url('streams')}"
    place.cairn(*training("local", "--stop-after=4", stream))
    assert not (place.folder / "local/state").exists()
    shutil.rmtree(place.folder / "local")
    assert f"resumed from {place.url('streams/state/step-4')}" in place.cairn(*training("local", "--nproc=3", stream))
    assert (place.folder / "local/export/step-8").is_dir()


def test_a_dry_run_changes_nothing(place, stopped):
    before = {key: place.read(key) for key in place.keys(f"{stopped}/")}
    output = place.cairn(*training(place.url(stopped), "--dry-run"))
    assert f"resumes {place.url('stopped/state/step-4')}" in output
    assert {key: place.read(key) for key in place.keys(f"{stopped}/")} == before


def test_a_model_in_a_bucket_is_fine_tuned_into_deltas_of_it(place):
    base = place.url("models/base")
    place.cairn("unpack", "unbroken/export", base)
    settings = [f"--set=model={{from='{base}'}}", "--set=checkpoint.export.options.delta=base_model"]
    place.cairn(*training("tuned", *settings))
    assert f"is {base}" in place.cairn("verify", "tuned/export")
    place.cairn("unpack", "tuned/export", place.url("models/tuned"))
    assert "identical" in place.cairn("diff", "tuned/state", place.url("models/tuned"), "--weights")

    place.download("models/base", "base")
    place.delete(*place.keys("models/base/"))
    assert "cannot be found" in place.cairn("verify", "tuned/export", status=1)
    place.upload("base", "moved")
    assert ": OK" in place.cairn("verify", "tuned/export", CAIRN_BASE_PATH=f"absent:{place.url('moved')}")


def test_a_folder_that_cairn_did_not_write_is_read_from_a_bucket(place):
    place.cairn("unpack", "unbroken/export", "plain")
    (place.folder / "plain/cairn.json").unlink()
    (place.folder / "plain/tokenizer.json").write_text("{}")
    place.upload("plain", "foreign")
    place.write("foreign/", b"")  # as a console makes a folder
    assert "hf_export" in place.cairn("inspect", place.url("foreign"))
    tokenizer = f"--option=tokenizer={place.url('foreign')}"
    place.cairn("convert", "unbroken/state", "with-tokenizer", "--plugin=hf_export", tokenizer)
    assert (place.folder / "with-tokenizer/tokenizer.json").exists()
    assert "identical" in place.cairn("diff", "unbroken/state", place.url("foreign/"), "--weights")


def test_a_format_plugin_that_was_built_for_1_0_writes_and_reads_a_bucket(place, stopped):
    plugins = f"--plugin-dir={BUILD_DIR}/tests/abi_plugins"
    source, target = place.url(f"{stopped}/state"), place.url("frozen")
    place.cairn("convert", source, target, "--plugin=frozen_slices", "--world-size=2", plugins)
    assert "identical" in place.cairn("diff", source, target, plugins)
