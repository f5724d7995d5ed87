"""Keeps a job's forked children alive through the signal that asks the job to stop.

A launcher sends SIGTERM to a rank's whole process group. If a loader's workers died of it, PyTorch would raise in the
middle of the step, and the checkpoint that the signal asks for would never be made.
"""

import os
import weakref

from torch.utils.data._utils import signal_handling

from cairn import _core
from cairn._worker import Worker


class EarlyProtection:
    """Protects children for as long as it is kept, for those that are forked before a Checkpointer can be opened."""

    is_open = True

    def __init__(self) -> None:
        _handling_signals.add(self)


_handling_signals: weakref.WeakSet[Worker | EarlyProtection] = weakref.WeakSet()
_forking_with_handlers = False


def protect_children_while_open(worker: Worker) -> None:
    _handling_signals.add(worker)


def _before_fork() -> None:
    global _forking_with_handlers
    _forking_with_handlers = any(worker.is_open for worker in _handling_signals)


def _in_child() -> None:
    if not _forking_with_handlers:
        return
    _core.obey_only_parent(False)
    set_pytorch_handlers = signal_handling._set_worker_signal_handlers

    # A loader's worker calls this as it starts, and ends with the status 0 when its parent says so.
    def set_handlers() -> None:
        set_pytorch_handlers()
        _core.obey_only_parent(True)

    signal_handling._set_worker_signal_handlers = set_handlers


os.register_at_fork(before=_before_fork, after_in_child=_in_child)
