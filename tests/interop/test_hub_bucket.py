"""distilgpt2, fine-tuned in a bucket by a job that is killed and leaves nothing on its machine."""

import os
import shutil
import signal
import subprocess
import sys

import oracle
import pytest
from hub import download
from programs import BUILD_DIR, SOURCE_DIR

FILES = ["config.json", "generation_config.json", "model.safetensors", "tokenizer*", "vocab.json", "*.txt"]
SETTINGS = [
    "train.steps=3",
    "data.sequence_length=16",
    "eval={fraction=0.01}",
    "checkpoint.recovery.every.steps=1",
    "checkpoint.recovery.keep.last=2",
    "checkpoint.recovery.mode=sync",
]


@pytest.fixture
def place(tmp_path):
    if not (BUILD_DIR / "lib/cairn/plugins/libcairn_s3.so").exists():
        pytest.skip("this build has no S3 plugin")
    # Only such a build has boto3.
    from s3_server import running_server
    from workplace import Workplace

    with running_server(tmp_path / "server") as server:
        yield Workplace(server, tmp_path)
    shutil.rmtree(tmp_path)  # some GB, which pytest would keep


@pytest.mark.hub
def test_distilgpt2_resumes_from_nothing_but_the_bucket(place, cairn):
    base = download("distilbert/distilgpt2", FILES)
    tokenize = [SOURCE_DIR / "configs/tokenize_text.py", base, SOURCE_DIR / "configs/corpus.txt", "tokens.bin"]
    subprocess.run([sys.executable, *tokenize], cwd=place.folder, check=True)

    def training(run, *more, ranks=2):
        settings = [*SETTINGS, f"model.from={base}", "data.path=tokens.bin", f"run.dir={run}", *more]
        return ["train", SOURCE_DIR / "configs/finetune.toml", f"--nproc={ranks}", *(f"--set={it}" for it in settings)]

    place.cairn(*training("unbroken", "checkpoint={recovery={plugin='zero_sharded'}}"))

    before = sorted(os.listdir(place.folder))
    job = place.start([BUILD_DIR / "bin/cairn", *training(place.url("run"))])
    for line in job.stdout:
        if "recovery/step-2 (" in line:
            os.killpg(job.pid, signal.SIGKILL)
    assert job.wait() == -signal.SIGKILL
    assert sorted(os.listdir(place.folder)) == before, "there would be local files to delete"
    place.delete("run/.cairn-lease")  # saves the wait, which tests/bucket/test_lease.py has

    origin = f"resume.from={place.url('run/recovery/step-2')}"
    assert "at step 2" in place.cairn(*training("three", origin, "checkpoint={}", ranks=3))
    assert "at step 2" in place.cairn(*training(place.url("run")))
    assert "identical" in place.cairn("diff", "unbroken/recovery", place.url("run/recovery"))

    place.cairn("unpack", place.url("run/export"), "model")
    tokens = list(range(100, 116))
    ours = cairn.logits("model", "unbroken/recovery", tokens)
    assert oracle.logit_error(oracle.load(place.folder / "model"), tokens, ours) < 1e-4
