"""The thread on which the core's calls wait.

Python answers Ctrl-C only on the main thread, and only between its own instructions. So a call that may wait runs on
a worker, while its caller waits in Python.
"""

import atexit
import contextlib
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

from cairn import _core
from cairn._errors import CancelledError, Error, UsageError

T = TypeVar("T")

# A signal that the kernel gives to another thread does not wake the main one, so that never sleeps for longer.
_POLL_SECONDS = 0.05
# How long the end of the process waits for calls that were interrupted.
_EXIT_SECONDS = 2.0


class _Task(Generic[T]):
    """A call that one thread makes for another."""

    def __init__(self, function: Callable[[], T]) -> None:
        self._function = function
        self._value: T | None = None
        self.error: Exception | None = None
        self.done = False

    def run(self) -> None:
        try:
            self._value = self._function()
        except Exception as error:
            self.error = error
        self.done = True

    def result(self) -> T:
        if self.error is not None:
            raise self.error
        return cast(T, self._value)


class Worker:
    """Makes calls one at a time, on a thread of its own.

    `interrupt` tells a call that its caller has left. `clean_up` is the last thing that the thread does, and
    is told whether a caller waits for it.
    `has_run` says that the calls use a run folder and tracked tensors, which a later worker may want too.
    """

    def __init__(self, interrupt: Callable[[], None], clean_up: Callable[[bool], None], *, has_run: bool) -> None:
        self._has_run = has_run
        self._interrupt = interrupt
        self._last_task = _Task(lambda: clean_up(self._busy))
        self._tasks: queue.SimpleQueue[_Task[Any]] = queue.SimpleQueue()
        self._errand: _Task[None] | None = None
        self._errand_error: Exception | None = None
        self._wake_caller: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._wake_worker: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._process = os.getpid()
        self._busy = False
        self._closed = False
        self._interrupted = False
        self._thread = threading.Thread(target=self._serve, name="cairn", daemon=True)
        self._thread.start()
        _workers.add(self)

    @property
    def is_open(self) -> bool:
        return not self._closed and self._process == os.getpid()

    @property
    def is_ready(self) -> bool:
        return self.is_open and not self._busy

    @property
    def was_interrupted(self) -> bool:
        return self._interrupted

    def require_ready(self) -> None:
        if self._process != os.getpid():
            raise UsageError("this Checkpointer belongs to the process that made it, and not to a forked one")
        if self._closed:
            why = "a call to it was interrupted" if self._interrupted else "it has been finished or closed"
            raise UsageError(f"this Checkpointer is of no more use, since {why}. Make a new one.")
        if self._busy:
            raise UsageError(
                "this Checkpointer is in the middle of another call. Call it from one thread, and not from a signal "
                "handler or from state_dict()."
            )

    def call(self, function: Callable[[], T]) -> T:
        """Returns what the function does. After a KeyboardInterrupt or SystemExit meanwhile, the worker is closed."""
        self.require_ready()
        return self._run(_Task(function))

    def run_on_caller(self, function: Callable[[], None]) -> None:
        """For the worker's thread: has the thread that waits in `call` run the function."""
        errand = self._errand = _Task(function)
        self._wake_caller.put(None)
        while not errand.done and not self._interrupted:
            self._wake_worker.get()
        self._errand = None
        if not errand.done:
            raise CancelledError("it was interrupted")
        self._errand_error = self._errand_error or errand.error
        errand.result()

    def close(self) -> None:
        """Waits for `clean_up`, unless the worker is closed already."""
        if self.is_open:
            self.require_ready()
            self._closed = True
            self._run(self._last_task)

    def close_in_background(self) -> None:
        if self.is_open:
            self._closed = True
            self._tasks.put(self._last_task)

    def _run(self, task: _Task[T]) -> T:
        try:
            self._busy = True
            self._tasks.put(task)
            from_handler = self._wait_for(task)
        except BaseException:
            self._abandon()
            raise
        finally:
            self._busy = False
        cause, self._errand_error = self._errand_error, None
        if task.error is not None and cause is not None and not isinstance(cause, Error):
            raise task.error from cause
        result = task.result()
        if from_handler is not None:
            raise from_handler
        return result

    def _wait_for(self, task: _Task[Any]) -> Exception | None:
        """Returns the first ordinary exception that a signal handler raised meanwhile.

        Such an exception must not end the wait. A DataLoader raises one when a preemption has killed its workers,
        which is just when the last save is being made.
        """
        from_handler = None
        while not task.done:
            try:
                self._run_errands_until(task)
            except Exception as error:
                from_handler = from_handler or error
                self._wake_worker.put(None)
        return from_handler

    def _run_errands_until(self, task: _Task[Any]) -> None:
        while not task.done:
            try:  # noqa: SIM105 (every step comes here, and a context manager is slower)
                self._wake_caller.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                pass
            errand = self._errand
            if errand is not None and not errand.done:
                errand.run()
                self._wake_worker.put(None)

    def _abandon(self) -> None:
        self._interrupted = True
        self._wake_worker.put(None)
        self.close_in_background()
        self._interrupt()

    def _serve(self) -> None:
        while not self._last_task.done:
            self._tasks.get().run()
            self._wake_caller.put(None)

    def _join(self, until: float = float("inf")) -> None:
        while not self._last_task.done and time.monotonic() < until:
            self._thread.join(_POLL_SECONDS)


_workers: weakref.WeakSet[Worker] = weakref.WeakSet()


def wait_for_closing_workers() -> None:
    """A worker that is closing may still hold a run folder's lock, and may still be writing to tensors."""
    for worker in list(_workers):
        if worker._closed and worker._has_run:
            worker._join()


def _shut_down() -> None:
    """Lets the saves in flight commit, and then keeps the core's threads out of the interpreter."""
    try:
        for worker in list(_workers):
            if worker._busy:
                worker._abandon()
            with contextlib.suppress(Error):
                worker.close()
            if not worker._interrupted:
                worker._join()
    finally:
        until = time.monotonic() + _EXIT_SECONDS
        try:
            for worker in list(_workers):
                worker._abandon()
                worker._join(until)
        finally:
            _core.close_gate(_EXIT_SECONDS)


atexit.register(_shut_down)
os.register_at_fork(after_in_child=_workers.clear)
