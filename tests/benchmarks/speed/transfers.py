"""Blocking saves and cold loads, with the contenders taking turns."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch.distributed as dist
from folders import drop_from_cache, make_empty, size_of
from rounds import Samples, in_turns, record, record_cost
from savers import Cairn, Dcp, LibTorch, Limit, PythonTorch, Safetensors, Saver
from states import Shapes, State

LIMIT, CAIRN, RESHARDED = "Disk limit", "Cairn", "Cairn, saved at another world size"
STARTING = "Cairn, with its start-up"
SAVERS: dict[str, Callable[[State], Saver]] = {
    LIMIT: Limit,
    CAIRN: Cairn,
    STARTING: functools.partial(Cairn, with_start_up=True),
    "torch::save": LibTorch,
    "torch.save": PythonTorch,
    "safetensors": Safetensors,
    "DCP, 1 thread": functools.partial(Dcp, threads=1),
    "DCP, 4 threads": functools.partial(Dcp, threads=4),
}

PAIR = (LIMIT, CAIRN)
# The peers that may be the best. The others are several times slower, and would take most of the time.
FAST_SAVERS = (*PAIR, "torch.save", "DCP, 4 threads", "DCP, 1 thread")
FAST_LOADERS = (*PAIR, "torch.save", "DCP, 4 threads", "safetensors")
EVERYONE = tuple(name for name in SAVERS if name != STARTING)


@dataclass(frozen=True)
class Case:
    shapes: Shapes
    folder: Path
    repeats: int
    saving: tuple[str, ...] = PAIR
    loading: tuple[str, ...] = PAIR  # one that is not `saving` saves once, off the clock
    sharded: bool = True
    other_size: Path | None = None  # a checkpoint that leave_checkpoint made

    def contenders(self) -> list[str]:
        return list(dict.fromkeys(self.saving + self.loading))

    def state(self) -> State:
        cut = (dist.get_rank(), dist.get_world_size()) if self.sharded else (0, 1)
        return State.random(self.shapes, *cut)


def leave_checkpoint(case: Case) -> None:
    make_empty(case.folder)
    Cairn(case.state()).save(case.folder)


def measure_transfers(case: Case) -> Samples:
    state = case.state()
    return take_turns(case, state, {name: SAVERS[name](state) for name in case.contenders()})


def take_turns(case: Case, state: State, savers: dict[str, Saver]) -> Samples:
    digest = state.digest()
    samples: Samples = {}

    def load(name: str, saver: Saver, folder: Path) -> None:
        checked = name != LIMIT and name not in samples.get("load", {})
        if checked:
            state.wipe()
        drop_from_cache(folder)
        cost = saver.load(folder)
        record_cost(samples, "load", name, cost)
        record(samples, "read", name, cost.bytes_read / size_of(folder))
        if checked and state.digest() != digest:
            raise RuntimeError(f"{name} did not give the state back")

    kept = {name: case.folder / str(number) for number, name in enumerate(case.loading) if name not in case.saving}
    for name, folder in kept.items():
        make_empty(folder)
        savers[name].save(folder)
    for name in in_turns(case.contenders(), case.repeats):
        folder = kept.get(name, case.folder / "turn")
        if name in case.saving:
            make_empty(folder)
            record_cost(samples, "save", name, savers[name].save(folder))
        if name in case.loading:
            load(name, savers[name], folder)
        if name == CAIRN and case.other_size:
            load(RESHARDED, savers[CAIRN], case.other_size)
    make_empty(case.folder)
    return samples
