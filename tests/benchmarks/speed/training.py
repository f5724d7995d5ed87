"""What a save costs a real training loop: GPT-2 small with AdamW, under DistributedDataParallel on several ranks."""

import functools
import os
import statistics
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from background import BackgroundSaver, CairnInBackground, DcpInBackground
from folders import make_empty
from ranks import over_ranks
from rounds import Samples, in_turns, record
from states import SLOTS, State
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

TOKENS = 64  # a step, on each rank
STEPS_BEFORE_A_SAVE = 3
OVERLAP, ASYNC = "Cairn, overlap", "Cairn, async"
DCP_PLAIN, DCP_STAGED = "DCP async", "DCP async, staged by a thread"
DCP_CONTENDERS: dict[str, Callable[[State | dict[str, Any], Path], BackgroundSaver]] = {
    DCP_PLAIN: functools.partial(DcpInBackground, overlap=False, process=False, threads=4),
    DCP_STAGED: functools.partial(DcpInBackground, overlap=True, process=False),
    "DCP async, written by a process": functools.partial(DcpInBackground, overlap=True, process=True),
}
CONTENDERS: dict[str, Callable[[State, Path], BackgroundSaver]] = {
    OVERLAP: functools.partial(CairnInBackground, mode="overlap"),
    ASYNC: functools.partial(CairnInBackground, mode="async"),
    **DCP_CONTENDERS,
}


class Loop:
    """With `fsdp`, several ranks shard the model with FSDP2."""

    def __init__(self, fsdp: bool = False, tiny: bool = False) -> None:
        from transformers import GPT2Config, GPT2LMHeadModel  # slow, and no other measurement needs it

        torch.manual_seed(0)
        small = GPT2Config(n_embd=24, vocab_size=257, bos_token_id=0, eos_token_id=0)
        self.bare = GPT2LMHeadModel(small if tiny else GPT2Config())
        self.bare.loss_type = "ForCausalLM"
        self.model = self.bare
        self.sharded = fsdp and dist.get_world_size() > 1
        if self.sharded:
            mesh = init_device_mesh("cpu", (dist.get_world_size(),))
            for module in (*self.bare.transformer.h, self.bare):
                fully_shard(module, mesh=mesh)
        elif dist.get_world_size() > 1:
            self.model = torch.nn.parallel.DistributedDataParallel(self.bare, gradient_as_bucket_view=True)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-4, fused=True)
        self.step()

    def state(self) -> State:
        def rows(weight: torch.Tensor) -> tuple[torch.Tensor, ...]:
            tensors = weight.detach(), *(self.optimizer.state[weight][slot] for slot in SLOTS[1:])
            return tuple(tensor.to_local() for tensor in tensors) if self.sharded else tensors

        weights = dict(self.bare.named_parameters())
        shapes = {name: tuple(weight.shape) for name, weight in weights.items()}
        return State(shapes, {name: rows(weight) for name, weight in weights.items()}, self.sharded)

    def step(self, before_update: Callable[[], None] = lambda: None) -> None:
        tokens = torch.randint(self.bare.config.vocab_size, (1, TOKENS))
        self.optimizer.zero_grad(set_to_none=False)
        self.loss = self.model(tokens, labels=tokens).loss
        self.loss.backward()
        before_update()
        self.optimizer.step()


class Stopwatch:
    def __init__(self) -> None:
        self.seconds = 0.0

    def time(self, work: Callable[..., None], *arguments: object) -> None:
        start = time.perf_counter()
        work(*arguments)
        self.seconds += time.perf_counter() - start


def undisturbed(loop: Loop, idle: BackgroundSaver) -> tuple[float, float]:
    """The seconds that a step with no save due takes, and those of them that are spent in `idle`'s calls. A rank
    that is early waits there as it would have in the next step, so the last to come is the one that counts."""
    steps, in_calls = [], []
    for _ in range(2):
        start, calls = time.perf_counter(), Stopwatch()
        loop.step(functools.partial(calls.time, idle.before_update))
        calls.time(idle.end_step, False)
        in_calls.append(over_ranks(calls.seconds, "MIN"))
        steps.append(time.perf_counter() - start)
    return statistics.mean(steps), statistics.mean(in_calls)


def save_and_train(loop: Loop, saver: BackgroundSaver, one_step: bool = False) -> tuple[float, float, int]:
    """Trains until a save is committed. Gives the seconds blocked, the seconds in all, and the steps. Only the first
    step is ever blocked, so with `one_step` it merely waits after that."""
    dist.barrier()
    start, blocked, steps = time.perf_counter(), Stopwatch(), 0
    blocked.time(saver.end_step, True)
    while steps == 0 or not over_ranks(saver.committed(), "MIN"):
        if one_step and steps == 1:
            time.sleep(0.05)
        else:
            loop.step(functools.partial(blocked.time, saver.before_update))
            steps += 1
    seconds = time.perf_counter() - start
    dist.barrier()
    if dist.get_rank() == 0:
        saver.delete_saves()
        os.sync()
    return over_ranks(blocked.seconds, "MAX"), seconds, steps


def train_without_saving(loop: Loop, savers: Collection[BackgroundSaver]) -> None:
    """As a real job does before its first save. Cairn prepares its memory meanwhile."""
    for _ in range(STEPS_BEFORE_A_SAVE):
        for saver in savers:
            saver.before_update()
        loop.step()
        for saver in savers:
            saver.end_step(False)


def first_saves(loop: Loop, savers: dict[str, BackgroundSaver]) -> Samples:
    """Each contender's first save, which may have to set up its memory and its plan, is kept apart."""
    train_without_saving(loop, savers.values())
    return {"first blocked": {name: [save_and_train(loop, saver, one_step=True)[0]] for name, saver in savers.items()}}


def measure_training(folder: Path, repeats: int, peers: tuple[str, ...], tiny: bool) -> Samples:
    """Every step changes every tensor, so Cairn has no file to share."""
    loop = Loop(tiny=tiny)
    savers = {}
    for number, name in enumerate((ASYNC, OVERLAP, *peers)):
        make_empty(folder / str(number))
        savers[name] = CONTENDERS[name](loop.state(), folder / str(number))
    samples = first_saves(loop, savers)

    before, _ = undisturbed(loop, savers[OVERLAP])
    for name in in_turns(savers, repeats):
        blocked, seconds, steps = save_and_train(loop, savers[name])
        after, in_calls = undisturbed(loop, savers[OVERLAP])
        record(samples, "blocked", name, blocked)
        record(samples, "lost", name, seconds - steps * (before + after) / 2)
        record(samples, "until committed", name, seconds)
        record(samples, "step", OVERLAP, after)
        record(samples, "idle share", OVERLAP, in_calls / after)
        before = after
    return samples


def measure_first_save(folder: Path, repeats: int, tiny: bool) -> Samples:
    """Each turn is a new job in `async` mode."""
    loop = Loop(tiny=tiny)
    at_once, later = "Cairn, at the first step", f"Cairn, after {STEPS_BEFORE_A_SAVE} steps"
    samples: Samples = {}
    for name in in_turns((at_once, later), repeats):
        make_empty(folder)
        saver = CairnInBackground(loop.state(), folder, "async")
        if name == later:
            train_without_saving(loop, [saver])
        record(samples, "first blocked", name, save_and_train(loop, saver, one_step=True)[0])
        saver.checkpoints.close()
    return samples
