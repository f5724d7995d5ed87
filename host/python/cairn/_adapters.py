"""What the adapters for training frameworks do alike."""

from collections.abc import Mapping
from typing import Any

import numpy
import torch

from cairn._checkpointer import Checkpointer
from cairn._errors import UsageError
from cairn._progress import EXIT_PREEMPTED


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
