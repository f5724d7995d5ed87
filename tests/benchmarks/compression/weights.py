"""The real weights that the benchmark compresses, as safetensors files."""

import subprocess
from pathlib import Path
from pydoc_data.topics import topics

import numpy
import torch
from huggingface_hub import snapshot_download
from huggingface_hub.utils import disable_progress_bars
from safetensors.torch import load_file, save
from tokenizers import Tokenizer

DISTILGPT2 = "distilbert/distilgpt2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

# CPUs without bf16 instructions take minutes for such a step.
FINE_TUNE = """
run.dir = "{folder}/run"
model.from = "{model}"
data = {{ path = "{folder}/corpus.bin", format = "uint32", sequence_length = 64, batch_size = 8 }}
train = {{ steps = {steps}, precision = "bf16" }}
optimizer = {{ lr = 2e-5, min_lr = 2e-5 }}
checkpoint.export = {{ plugin = "hf_export", every = {{ steps = {every} }}, options = {{ compression = "none" }} }}
"""


def download(model: str) -> Path:
    disable_progress_bars()
    return Path(snapshot_download(model, allow_patterns=["config.json", "tokenizer.json", "model.safetensors"]))


def weights_in(folder: Path, dtype: str) -> bytes:
    """Without GPT-2's attention masks, which are no weights and would flatter a codec that finds runs."""
    tensors = load_file(folder / "model.safetensors")
    cast = getattr(torch, dtype)
    kept = {name: tensor.to(cast) for name, tensor in tensors.items() if not name.endswith(".attn.bias")}
    return bytes(save(kept))


def fine_tune(cairn: Path, folder: Path, steps: int, every: int) -> dict[int, Path]:
    """Trains distilgpt2 on Python's language reference, unless that is done. Gives the model by step."""
    model = download(DISTILGPT2)
    exports = {step: folder / f"run/export/step-{step}" for step in range(every, steps + 1, every)}
    if not all(export.exists() for export in exports.values()):
        folder.mkdir(parents=True, exist_ok=True)
        text = "\n".join(topics.values())[:200_000]
        ids = Tokenizer.from_file(str(model / "tokenizer.json")).encode(text).ids
        numpy.array(ids, dtype="<u4").tofile(folder / "corpus.bin")
        (folder / "run.toml").write_text(FINE_TUNE.format(folder=folder, model=model, steps=steps, every=every))
        subprocess.run([cairn, "train", folder / "run.toml"], check=True)
    return {0: model} | exports
