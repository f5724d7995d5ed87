"""What the adapters for training frameworks do alike."""

import contextlib
import copy
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy
import torch

from cairn._checkpointer import Checkpointer
from cairn._errors import UsageError
from cairn._log import logger
from cairn._progress import EXIT_PREEMPTED, Start

_trained_models: weakref.WeakSet[torch.nn.Module] = weakref.WeakSet()


def require_members(framework: str, owner: object, *names: str) -> None:
    """For what a framework does not promise to keep. `framework` has its name and version."""
    for name in names:
        if not hasattr(owner, name):
            raise unsupported_version(framework, f"its {type(owner).__name__} has no {name}")


def unsupported_version(framework: str, reason: str) -> UsageError:
    return UsageError(
        f"Cairn's adapter does not work with {framework}, since {reason}. Install a version that docs/adapters.md "
        "names, or a newer Cairn."
    )


def warn_on_rank_zero(message: str, *arguments: object) -> None:
    if is_rank_zero():
        logger.warning(message, *arguments)


def is_rank_zero() -> bool:
    return not torch.distributed.is_initialized() or torch.distributed.get_rank() == 0


def resume(checkpoints: Checkpointer, model: torch.nn.Module) -> Start:
    start = checkpoints.resume()
    if start.checkpoint is not None and model in _trained_models:
        warn_on_rank_zero(
            "this model is trained a second time, and %s has replaced its weights. To keep what has changed in "
            "between, give each phase its own run.dir.",
            start.checkpoint,
        )
    _trained_models.add(model)
    return start


def warn_of_finished_run(checkpoints: Checkpointer) -> None:
    warn_on_rank_zero(
        "the run in %s has finished, so its step %d is loaded and nothing is trained. To train again, raise its limit "
        "or give it another run.dir.",
        checkpoints.dir,
        checkpoints.progress.step,
    )


@contextlib.contextmanager
def unchanged_by_epoch_start(module: Any, optimizers: Sequence[Any], schedulers: Sequence[Any]) -> Iterator[None]:
    """For a resume within an epoch, which calls the hooks for its start for the second time.

    Those hooks must run, for what they set up and no checkpoint has. But what they do to the checkpoint's state has
    been done already.
    """
    buffers = {name: buffer.clone() for name, buffer in module.named_buffers()}
    versions = [(name, parameter, parameter._version) for name, parameter in module.named_parameters()]
    groups = [(group, dict(group)) for optimizer in optimizers for group in optimizer.param_groups]
    states = [(scheduler, copy.deepcopy(scheduler.state_dict())) for scheduler in schedulers]
    yield
    with torch.no_grad():
        for name, buffer in module.named_buffers():
            if name in buffers and buffers[name].shape == buffer.shape:
                buffer.copy_(buffers[name])
    for scheduler, state in states:
        scheduler.load_state_dict(state)
    for group, settings in groups:
        group.update(settings)
    # There may be no room for a copy of the parameters.
    if changed := [name for name, parameter, version in versions if parameter._version != version]:
        logger.warning(
            "this resume is not exact: a hook for the epoch's start has changed %s a second time. Change parameters "
            "at the end of an epoch instead.",
            changed[0],
        )


def end_step(checkpoints: Checkpointer, logged: Mapping[str, Any], *, ends_epoch: bool, finished: bool) -> None:
    """Ends the process if a signal has stopped the run, or else the script would go on with a half-trained model."""
    metrics = {name: value for name, value in logged.items() if _is_number(value)}
    if checkpoints.end_step(metrics, ends_epoch=ends_epoch, finished=finished).stop and not finished:
        checkpoints.finish()
        raise SystemExit(EXIT_PREEMPTED)


def _is_number(value: object) -> bool:
    if isinstance(value, torch.Tensor):
        return value.numel() == 1 and not value.is_complex()
    return isinstance(value, int | float | numpy.integer | numpy.floating)
