"""What a save costs a real training loop: GPT-2 small with AdamW, under DistributedDataParallel on several ranks."""

import functools
import os
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from background import BackgroundSaver, CairnInBackground, DcpInBackground
from folders import make_empty
from ranks import over_ranks
from states import SLOTS, State
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from transfers import Samples

TOKENS = 128  # a step, on each rank
OVERLAP, ASYNC = "Cairn, overlap", "Cairn, async"
DCP_CONTENDERS: dict[str, Callable[[State | dict[str, Any], Path], BackgroundSaver]] = {
    "DCP async": functools.partial(DcpInBackground, overlap=False, process=False, threads=4),
    "DCP async, staged by a thread": functools.partial(DcpInBackground, overlap=True, process=False),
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


def measure_training(folder: Path, repeats: int, contenders: tuple[str, ...] = tuple(CONTENDERS)) -> Samples:
    """Each contender's first save, which sets up its memory and its plan, is kept apart."""
    loop = Loop()
    savers = {}
    for number, name in enumerate(contenders):
        make_empty(folder / str(number))
        savers[name] = CONTENDERS[name](loop.state(), folder / str(number))
    samples: Samples = defaultdict(lambda: defaultdict(list))
    for name, saver in savers.items():
        samples["first blocked"][name].append(save_and_train(loop, saver)[0])

    before, _ = undisturbed(loop, savers[OVERLAP])
    for _ in range(repeats):
        for name, saver in savers.items():
            blocked, seconds, steps = save_and_train(loop, saver)
            after, in_calls = undisturbed(loop, savers[OVERLAP])
            samples["blocked"][name].append(blocked)
            samples["lost"][name].append(seconds - steps * (before + after) / 2)
            samples["until committed"][name].append(seconds)
            samples["step"][OVERLAP].append(after)
            samples["idle share"][OVERLAP].append(in_calls / after)
            before = after
    return {quantity: dict(by_name) for quantity, by_name in samples.items()}
