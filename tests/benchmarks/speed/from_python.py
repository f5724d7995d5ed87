"""Cairn's Python package beside its C++ library and DCP, on a real model and its AdamW. Several ranks use FSDP2."""

import functools
from pathlib import Path
from typing import Any

import tomllib
from background import BackgroundSaver, CairnInBackground
from folders import make_empty
from rounds import Samples, in_turns, record
from savers import Cairn, Dcp, Limit, Saver
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from training import ASYNC, DCP_CONTENDERS, OVERLAP, Loop, first_saves, save_and_train, undisturbed
from transfers import CAIRN, LIMIT, Case, take_turns

import cairn

PYTHON = "Cairn, from Python"
FRONT_ENDS = (CAIRN, PYTHON)
CHECKED_STEPS = 10  # the package checks the state once after the first and the last of these


class PythonFrontEnd:
    def __init__(self, loop: Loop, config: str, _scratch: Path) -> None:
        self.loop = loop
        self.checkpoints = cairn.Checkpointer(tomllib.loads(config))
        self.checkpoints.track("default", loop.model, loop.optimizer)
        # The loop calls the hook in the optimizer's stead, so that it is timed and runs in no other contender's step.
        _, self.hook = loop.optimizer._optimizer_step_pre_hooks.popitem()

    def resume(self) -> None:
        self.checkpoints.resume()

    def before_update(self) -> None:
        self.hook(self.loop.optimizer, (), {})

    def end_step(self, save: bool) -> None:
        self.checkpoints.end_step({"loss": self.loop.loss}, ends_episode=save)

    def close(self) -> None:
        self.checkpoints.close()


class AppState:
    """What DCP's tutorials save and load, less the tied head, which DCP would store a second time."""

    HEAD, EMBEDDING = "lm_head.weight", "transformer.wte.weight"

    def __init__(self, loop: Loop) -> None:
        self.model, self.optimizer = loop.model, loop.optimizer

    def state_dict(self) -> dict[str, Any]:
        weights, moments = get_state_dict(self.model, self.optimizer)
        del weights[self.HEAD]
        return {"model": weights, "optim": moments}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        weights = state["model"] | {self.HEAD: state["model"][self.EMBEDDING]}
        set_state_dict(self.model, self.optimizer, model_state_dict=weights, optim_state_dict=state["optim"])


def measure_python_transfers(folder: Path, repeats: int, tiny: bool) -> Samples:
    loop = Loop(fsdp=True, tiny=tiny)
    loop.optimizer.zero_grad()
    state = loop.state()
    savers: dict[str, Saver] = {
        CAIRN: Cairn(state),
        PYTHON: Cairn(state, front_end=functools.partial(PythonFrontEnd, loop)),
    }
    if not state.sharded:
        return take_turns(Case(state.shapes, folder, repeats, FRONT_ENDS, FRONT_ENDS), state, savers)
    app = {"app": AppState(loop)}
    savers |= {LIMIT: Limit(state), "DCP, 1 thread": Dcp(app, threads=1), "DCP, 4 threads": Dcp(app, threads=4)}
    loading = (LIMIT, *FRONT_ENDS, "DCP, 4 threads")
    return take_turns(Case(state.shapes, folder, repeats, (*loading, "DCP, 1 thread"), loading), state, savers)


def measure_python_training(folder: Path, repeats: int, peers: tuple[str, ...], tiny: bool) -> Samples:
    loop = Loop(fsdp=True, tiny=tiny)
    savers: dict[str, BackgroundSaver] = {}
    for name, mode in ((ASYNC, "async"), (OVERLAP, "overlap")):
        make_empty(folder / mode)
        savers[name] = CairnInBackground(loop.state(), folder / mode, mode, functools.partial(PythonFrontEnd, loop))
        for _ in range(CHECKED_STEPS):
            savers[name].before_update()
            savers[name].end_step(False)
    for number, name in enumerate(peers):
        make_empty(folder / str(number))
        savers[name] = DCP_CONTENDERS[name]({"app": AppState(loop)}, folder / str(number))
    samples = first_saves(loop, savers)
    for name in in_turns(savers, repeats):
        record(samples, "blocked", name, save_and_train(loop, savers[name], one_step=True)[0])
        # Only one rank is held to a target here, and these steps are slow under FSDP2.
        if name == OVERLAP and not (loop.sharded and "step" in samples):
            step, in_calls = undisturbed(loop, savers[OVERLAP])
            record(samples, "step", OVERLAP, step)
            record(samples, "step with no save", OVERLAP, in_calls)
    return samples
