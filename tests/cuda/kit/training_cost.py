"""training_cost.py SAVER prints what that saver's saves cost a training loop on the GPU.

The model has GPT-2 small's size, so that its weights and AdamW's moments come to 1.5 GB. Without a GPU, a tiny one
runs on CPUs, which shows only that the measurement works.
"""

import functools
import os
import shutil
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.distributed.checkpoint as dcp
from background import BackgroundSaver, CairnInBackground
from states import SLOTS, State
from torch import nn
from torch.distributed.checkpoint.staging import DefaultStager, StagingOptions

SAMPLES = 5
SECONDS = 20  # after which no further sample is begun
ON_GPU = torch.cuda.is_available()


@dataclass(frozen=True)
class Size:
    layers: int = 12
    width: int = 768
    vocabulary: int = 50304
    batch: int = 8
    length: int = 1024


class Loop:
    def __init__(self, size: Size, device: str) -> None:
        torch.manual_seed(0)
        self.size, self.device = size, device
        with torch.device(device):
            layer = nn.TransformerEncoderLayer(
                size.width, size.width // 64, 4 * size.width, dropout=0, batch_first=True, norm_first=True
            )
            blocks = nn.TransformerEncoder(layer, size.layers, nn.LayerNorm(size.width), enable_nested_tensor=False)
            self.model = nn.ModuleDict({"embedding": nn.Embedding(size.vocabulary, size.width), "blocks": blocks})
            self.mask = nn.Transformer.generate_square_subsequent_mask(size.length, device)
        nn.init.normal_(self.model.embedding.weight, std=0.02)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-4, fused=True)
        self.step(lambda: None)

    def state(self) -> State:
        weights = dict(self.model.named_parameters())
        tensors = {
            name: (weight.detach(), *(self.optimizer.state[weight][slot] for slot in SLOTS[1:]))
            for name, weight in weights.items()
        }
        return State({name: tuple(weight.shape) for name, weight in weights.items()}, tensors)

    def step(self, before_update: Callable[[], None]) -> None:
        """Reads its loss ahead of the update, as one that logs or clips does."""
        tokens = torch.randint(self.size.vocabulary, (self.size.batch, self.size.length + 1), device=self.device)
        self.optimizer.zero_grad()
        with torch.autocast(self.device, torch.bfloat16, enabled=ON_GPU):
            hidden = self.model.blocks(self.model.embedding(tokens[:, :-1]), self.mask, is_causal=True)
            logits = nn.functional.linear(hidden, self.model.embedding.weight)
            loss = nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
        loss.backward()
        loss.item()
        before_update()
        self.optimizer.step()


class DcpAlone:
    """DCP's async save with no process group, into pinned memory. With `overlap` it stages on a thread and a stream of
    its own, as Cairn's mode of that name does. Otherwise it keeps the pinned memory from save to save."""

    def __init__(self, state: State, folder: Path, overlap: bool) -> None:
        self.tensors = state.flat()
        self.folder = folder / "checkpoint"
        self.writer = dcp.FileSystemWriter(self.folder, sync_files=True, thread_count=4, cache_staged_state_dict=ON_GPU)
        self.overlap = overlap
        self.options = StagingOptions(
            use_pinned_memory=ON_GPU, use_shared_memory=False, use_async_staging=True, use_non_blocking_copy=ON_GPU
        )
        self.staged: Future[None] | None = None
        self.written: Future[Any] | None = None

    def before_update(self) -> None:
        if self.staged:
            self.staged.result()
            self.staged = None

    def end_step(self, save: bool) -> None:
        if save:
            # PyTorch 2.11's DefaultStager lets its memory go after one save, and fails at a second.
            stager = DefaultStager(self.options) if self.overlap else None
            response = dcp.async_save(self.tensors, storage_writer=self.writer, async_stager=stager, no_dist=True)
            self.staged = getattr(response, "staging_completion", None)
            self.written = getattr(response, "upload_completion", response)

    def committed(self) -> bool:
        return self.written is not None and self.written.done() and self.written.result() is not None

    def delete_saves(self) -> None:
        shutil.rmtree(self.folder)


SAVERS: dict[str, Callable[[State, Path], BackgroundSaver]] = {
    "Cairn, overlap": functools.partial(CairnInBackground, mode="overlap"),
    "Cairn, async": functools.partial(CairnInBackground, mode="async"),
    "DCP async": functools.partial(DcpAlone, overlap=False),
    "DCP async, staged by a thread": functools.partial(DcpAlone, overlap=True),
}


def now() -> float:
    """The time, once training's stream has done all that it was given."""
    if ON_GPU:
        torch.cuda.current_stream().synchronize()
    return time.perf_counter()


def seconds_of_a_step(loop: Loop) -> float:
    steps, start = 15, now()
    for _ in range(steps):
        loop.step(lambda: None)
    return (now() - start) / steps


def save_and_train(loop: Loop, saver: BackgroundSaver) -> tuple[float, int]:
    """Trains until a save is committed. Gives the seconds and the steps that this took."""
    steps, start = 0, now()
    saver.end_step(True)
    while steps == 0 or not saver.committed():
        loop.step(saver.before_update)
        steps += 1
    seconds = now() - start
    # Cairn's save goes on for a moment after its folder has appeared.
    seconds_of_a_step(loop)
    saver.delete_saves()
    return seconds, steps


def main(name: str) -> None:
    if not ON_GPU:
        print("SKIPPED: PyTorch finds no GPU, so a tiny model ran on CPUs instead", flush=True)
        torch.set_num_threads(1)
    loop = Loop(Size(), "cuda") if ON_GPU else Loop(Size(layers=2, width=64, vocabulary=256, batch=2, length=32), "cpu")
    label = name if ON_GPU else f"{name} (tiny, on CPUs)"
    saver = SAVERS[name](loop.state(), Path.cwd())
    deadline = time.monotonic() + SECONDS
    # The first save sets up its memory and its plan.
    save_and_train(loop, saver)
    for _ in range(SAMPLES):
        before = seconds_of_a_step(loop)
        seconds, steps = save_and_train(loop, saver)
        step = (before + seconds_of_a_step(loop)) / 2
        print(f"measured: {label}: training time lost to a save (ms): {1e3 * (seconds - steps * step):.3f}")
        print(f"measured: {label}: time until the commit (s): {seconds:.3f}")
        print(f"measured: {label}: a step with no save (ms): {1e3 * step:.3f}", flush=True)
        if time.monotonic() > deadline:
            break


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    os.environ["CAIRN_LOG"] = "warning"
    main(sys.argv[1])
