"""Checkpointing for PyTorch training: exact resumes in any layout, on disks and in buckets.

    with cairn.Checkpointer("run.toml") as checkpoints:
        checkpoints.track("default", model, optimizer)
        for step in range(checkpoints.resume().step, steps):
            ...
            optimizer.step()
            if checkpoints.end_step().stop:
                break

`cairn.lightning` and `cairn.huggingface` have adapters for Lightning and for transformers' Trainer.
"""

from cairn import _core
from cairn._checkpointer import Checkpointer
from cairn._errors import DamagedError, Error, MismatchError, StorageError, UsageError
from cairn._pretrained import from_pretrained
from cairn._progress import EXIT_PREEMPTED, Progress, SaveStats, Start, StepResult
from cairn._weights import load_weights

__version__: str = _core.VERSION

__all__ = [
    "EXIT_PREEMPTED",
    "Checkpointer",
    "DamagedError",
    "Error",
    "MismatchError",
    "Progress",
    "SaveStats",
    "Start",
    "StepResult",
    "StorageError",
    "UsageError",
    "from_pretrained",
    "load_weights",
]
