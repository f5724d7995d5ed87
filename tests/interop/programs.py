"""Runs the built programs."""

import json
import os
import subprocess
from pathlib import Path

import torch

SOURCE_DIR = Path(__file__).parents[2]
BUILD_DIR = Path(os.environ.get("CAIRN_BUILD_DIR", SOURCE_DIR / "build"))

CONFIG = """
[run]
dir = "run"

[data]
path = "corpus.txt"
sequence_length = 16
batch_size = 7
micro_batch_size = 2
log_samples = true

[train]
steps = 3
threads = 1

[optimizer]
lr = 1e-2

[checkpoint.state]
plugin = "zero_sharded"

[checkpoint.export]
plugin = "hf_export"
options = { dtype = "fp32", compression = "none" }
"""


class Cairn:
    """The programs, at work in a folder that has a config and a corpus of 24 samples."""

    def __init__(self, folder):
        self.folder = folder
        self.corpus = " ".join(f"{n * n} stones," for n in range(100)).encode()[: 24 * 16 + 1]
        (folder / "run.toml").write_text(CONFIG)
        (folder / "corpus.txt").write_bytes(self.corpus)

    def run(self, *arguments):
        return self._output_of([BUILD_DIR / "bin/cairn", *arguments])

    def log_of(self, *arguments, status=0):
        """What a command that must end with `status` writes to stderr."""
        return self._result_of([BUILD_DIR / "bin/cairn", *arguments], status).stderr.decode()

    def train(self, *settings, ranks=1):
        launcher = [f"--nproc={ranks}"] if ranks > 1 else []
        self.run("train", "run.toml", *launcher, *(f"--set={each}" for each in settings))

    def metrics(self, run="run"):
        lines = map(json.loads, (self.folder / run / "metrics.jsonl").read_text().splitlines())
        return [{key: value for key, value in line.items() if key != "saves"} for line in lines]

    def contents(self, folder):
        """A model folder's files, by name."""
        return {file.name: file.read_bytes() for file in (self.folder / folder).iterdir() if file.name != "cairn.json"}

    def logits(self, model_folder, weights, tokens):
        """What the trainer's own model computes from `weights`, as [position, vocabulary]."""
        output = self._output_of([BUILD_DIR / "tests/bin/print_logits", model_folder, weights, *map(str, tokens)])
        return torch.frombuffer(bytearray(output), dtype=torch.float32).view(len(tokens), -1)

    def parameter_order(self, model_folder):
        """The names of the parameters, in the order that the trainer's optimizer has them."""
        return self._output_of([BUILD_DIR / "tests/bin/print_logits", model_folder]).decode().split()

    def _output_of(self, command):
        return self._result_of(command, 0).stdout

    def _result_of(self, command, status):
        result = subprocess.run(command, cwd=self.folder, capture_output=True, timeout=600)
        assert result.returncode == status, result.stderr.decode()
        return result
