"""Cairn's Python package beside its C++ library and DCP, on a real model and its AdamW. Several ranks use FSDP2."""

import functools
from collections import defaultdict
from pathlib import Path
from typing import Any

import tomllib
from background import BackgroundSaver, CairnInBackground
from folders import make_empty
from savers import Cairn, Dcp, Limit, Saver
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from training import ASYNC, DCP_CONTENDERS, OVERLAP, Loop, save_and_train, undisturbed
from transfers import CAIRN, LIMIT, Case, Samples, take_turns

import cairn

PYTHON = "Cairn, from Python"
# The two front ends are the closest call, so they have the most turns, and each goes first as often as the other.
BOTH_WAYS = (CAIRN, PYTHON, PYTHON, CAIRN)
ROUND_WITH_DCP = (LIMIT, *BOTH_WAYS[:2], "DCP, 1 thread", LIMIT, *BOTH_WAYS[2:], "DCP, 4 threads", LIMIT, *BOTH_WAYS)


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
        return take_turns(Case(state.shapes, folder, repeats, contenders=2 * BOTH_WAYS), state, savers)
    app = {"app": AppState(loop)}
    savers |= {LIMIT: Limit(state), "DCP, 1 thread": Dcp(app, threads=1), "DCP, 4 threads": Dcp(app, threads=4)}
    return take_turns(Case(state.shapes, folder, repeats, contenders=ROUND_WITH_DCP), state, savers)


def measure_python_training(folder: Path, repeats: int, tiny: bool) -> Samples:
    """Each contender's first save, which sets up its memory and its plan, is kept apart."""
    loop = Loop(fsdp=True, tiny=tiny)
    savers: dict[str, BackgroundSaver] = {}
    for name, mode in ((OVERLAP, "overlap"), (ASYNC, "async")):
        make_empty(folder / mode)
        savers[name] = CairnInBackground(loop.state(), folder / mode, mode, functools.partial(PythonFrontEnd, loop))
    for number, (name, contender) in enumerate(DCP_CONTENDERS.items()):
        make_empty(folder / str(number))
        savers[name] = contender({"app": AppState(loop)}, folder / str(number))
    samples: Samples = defaultdict(lambda: defaultdict(list))
    for quantity in ("first blocked", *repeats * ["blocked"]):
        for name, saver in savers.items():
            samples[quantity][name].append(save_and_train(loop, saver, one_step=True)[0])
        if quantity == "blocked":
            step, in_calls = undisturbed(loop, savers[OVERLAP])
            samples["step"][OVERLAP].append(step)
            samples["step with no save"][OVERLAP].append(in_calls)
    return {quantity: dict(by_name) for quantity, by_name in samples.items()}
