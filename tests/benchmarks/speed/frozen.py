"""Steady saves of a fine-tune that trains 1% of the weights."""

import functools
import os
import time
from pathlib import Path

from bridge import Checkpointer, Model
from costs import timed
from folders import make_empty
from rounds import Samples, in_turns, record, record_cost
from states import Shapes, State
from training import Stopwatch
from transfers import CAIRN

CONSTANT = "Cairn, frozen_is_constant = true"
KEYS = {"Cairn, share = false": "share = false", CAIRN: "", CONSTANT: "frozen_is_constant = true"}
# A save shares with the one before its neighbour, so the first two write everything.
FULL_SAVES = 2


def fine_tuned(shapes: Shapes) -> State:
    """Trains the norms and two of the attention's output projections, which are 0.98% of GPT-2 small."""
    state = State.random(shapes)
    for name, tensors in state.tensors.items():
        if "ln_" not in name and not name.startswith(("h.0.attn.c_proj", "h.1.attn.c_proj")):
            state.tensors[name] = tensors[:1]
    return state


def save_and_wait(checkpoints: Checkpointer, checkpoint: Path, blocked: Stopwatch) -> None:
    blocked.time(checkpoints.end_step, True)
    blocked.time(checkpoints.before_update)
    while not checkpoint.exists():
        time.sleep(0.002)
        checkpoints.before_update()  # which raises if the save has failed


def measure_frozen(shapes: Shapes, folder: Path, repeats: int) -> Samples:
    state = fine_tuned(shapes)
    changing = [tensor for tensors in state.tensors.values() if len(tensors) > 1 for tensor in tensors]
    changed_bytes = sum(tensor.nbytes for tensor in changing)
    runs = {name: folder / str(number) for number, name in enumerate(KEYS)}
    jobs = {}
    for name, run in runs.items():
        make_empty(run)
        jobs[name] = Checkpointer.saving(Model(state), run, "async", f"keep.last = 3\n{KEYS[name]}")
        jobs[name].resume()

    samples: Samples = {}
    for turn, name in enumerate(in_turns(KEYS, FULL_SAVES + repeats)):
        step = turn // len(KEYS) + 1
        checkpoint, blocked = runs[name] / f"saves/step-{step}", Stopwatch()
        for tensor in changing:
            tensor.uniform_()
        cost = timed(functools.partial(save_and_wait, jobs[name], checkpoint, blocked))
        # The job prunes after its commit, which must not fall into another's turn.
        time.sleep(0.2)
        os.sync()
        if step <= FULL_SAVES:
            continue
        record_cost(samples, "save", name, cost)
        record(samples, "blocked", name, blocked.seconds)
        record(samples, "written", name, cost.bytes_written)
        record(samples, "manifest", name, (checkpoint / "cairn.json").stat().st_size)
        record(samples, "changed", name, changed_bytes)
    for job in jobs.values():
        job.close()
    make_empty(folder)
    return samples
