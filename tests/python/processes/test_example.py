"""host/examples/fine_tune, under torchrun."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import transformers
from hub_models import logits
from runs import SOURCE_DIR, assert_same, program, steps_in

import cairn


@contextlib.contextmanager
def torchrun(ranks, model, run, steps, *options):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}", f"--master-port={port}"]
    script = [SOURCE_DIR / "host/examples/fine_tune/fine_tune.py", SOURCE_DIR / "configs/corpus.txt"]
    settings = [f"--set=run.dir={run}", "--set=checkpoint.recovery.every.steps=2"]
    command = [*launcher, *script, f"--model={model}", f"--steps={steps}", "--batch=1", "--length=8", *settings]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    with subprocess.Popen(
        [*command, *options], env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as job:
        try:
            yield job
        finally:
            job.terminate()


def finish(*arguments):
    with torchrun(*arguments) as job:
        log = job.communicate(timeout=600)[0]
    assert job.returncode == 0, log
    return log


def kill_after_first_checkpoint(*arguments):
    with torchrun(*arguments) as job:
        log = ""
        while "/recovery/step-2 " not in log:
            line = job.stdout.readline()
            assert line, log
            log += line
        for child in Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split():
            os.kill(int(child), signal.SIGKILL)
        job.communicate(timeout=600)


@pytest.mark.hub
def test_distilgpt2_is_killed_resumes_to_the_same_bits_and_goes_on_in_other_layouts():
    from hub import download

    model = download("distilbert/distilgpt2", ["*.json", "merges.txt", "model.safetensors"])
    finish(2, model, "unbroken", 6)
    kill_after_first_checkpoint(2, model, "broken", 6)
    assert steps_in("broken/recovery")[-1] < 6
    assert re.search("resumed from broken/recovery/step-[24] ", finish(2, model, "broken", 6))
    program("diff", "broken/recovery/step-6", "unbroken/recovery/step-6")

    trained = transformers.AutoModelForCausalLM.from_pretrained(model)
    untrained = logits(trained)
    trained.load_state_dict(cairn.load_weights("unbroken/recovery"))
    assert Path("broken/export/step-6/model.safetensors.planes").exists()
    assert_same(logits(cairn.from_pretrained("broken/export")), logits(trained))
    assert not untrained.equal(logits(trained))

    # Rank 0 draws the same batch from the same weights in any layout.
    losses = [
        re.search(r"step 7: loss (\S+)", finish(ranks, model, run, 7, "--set=resume.from=broken/recovery", *options))[1]
        for ranks, run, options in [(3, "three", []), (2, "ddp", ["--ddp"])]
    ]
    assert losses[0] == losses[1]
    program("unpack", "ddp/export/step-7", "plain")
    assert transformers.AutoTokenizer.from_pretrained("plain")("Cairn").input_ids == [34, 958, 77]
