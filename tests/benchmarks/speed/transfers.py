"""Blocking saves and cold loads, with the contenders taking turns."""

import functools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch.distributed as dist
from folders import drop_from_cache, make_empty
from savers import Cairn, Dcp, LibTorch, Limit, PythonTorch, Safetensors, Saver
from states import Shapes, State

Samples = dict[str, dict[str, list[float]]]  # by quantity, then by contender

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


# The ratio of these two is the closest call and they take the least time, so they have three turns in a round.
PAIR = (LIMIT, CAIRN)
ROUND = (*PAIR, "torch::save", "torch.save", *PAIR, "safetensors", "DCP, 1 thread", *PAIR, "DCP, 4 threads")


@dataclass(frozen=True)
class Case:
    shapes: Shapes
    folder: Path
    repeats: int
    sharded: bool = True
    contenders: tuple[str, ...] = ROUND
    other_size: Path | None = None  # a checkpoint that leave_checkpoint made

    def state(self) -> State:
        cut = (dist.get_rank(), dist.get_world_size()) if self.sharded else (0, 1)
        return State.random(self.shapes, *cut)


def leave_checkpoint(case: Case) -> None:
    make_empty(case.folder)
    Cairn(case.state()).save(case.folder)


def measure_transfers(case: Case) -> Samples:
    state = case.state()
    return take_turns(case, state, {name: SAVERS[name](state) for name in dict.fromkeys(case.contenders)})


def take_turns(case: Case, state: State, savers: dict[str, Saver]) -> Samples:
    digest = state.digest()
    saves: dict[str, list[float]] = defaultdict(list)
    loads: dict[str, list[float]] = defaultdict(list)

    def load(name: str, saver: Saver, folder: Path) -> None:
        checked = name != LIMIT and not loads[name]
        if checked:
            state.wipe()
        drop_from_cache(folder)
        loads[name].append(saver.load(folder))
        if checked and state.digest() != digest:
            raise RuntimeError(f"{name} did not give the state back")

    for _ in range(case.repeats):
        for name in case.contenders:
            make_empty(case.folder)
            saves[name].append(savers[name].save(case.folder))
            load(name, savers[name], case.folder)
            if name == CAIRN and case.other_size:
                load(RESHARDED, savers[CAIRN], case.other_size)
    make_empty(case.folder)
    return {"save": dict(saves), "load": dict(loads)}
