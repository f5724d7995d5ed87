"""Fits a Checkpointer into Lightning's fit loop.

A step must end after its validation and schedulers, and before the next batch is fetched. No callback is called there,
so this wraps methods of the loop objects. It restores their counters itself and keeps them out of their own
"restarting" state, in which they skip or repeat hooks, validations and updates of schedulers.
"""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any

import lightning
from lightning.pytorch.callbacks import EarlyStopping, WeightAveraging

from cairn import _adapters
from cairn._checkpointer import Checkpointer
from cairn._epoch_reader import EpochReader
from cairn._errors import UsageError
from cairn._lightning_metrics import LoggedMetrics
from cairn._lightning_state import hook_state, restore_hook_state
from cairn._loaders import LoaderGenerators, batch_size_of, start_persistent_workers
from cairn._log import logger
from cairn._progress import Progress
from cairn._random import unchanged_random_state

FRAMEWORK = f"Lightning {lightning.__version__}"


class _Batches:
    """What the epoch loop gets in place of its data fetcher."""

    def __init__(self, reader: EpochReader, fetcher: Any) -> None:
        self._reader, self._fetcher = reader, fetcher

    def __next__(self) -> Any:
        return next(self._reader)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._fetcher, name)


class FitLoop:
    """One call of `Trainer.fit`. Each wrapper takes the method that it wraps as its first argument."""

    cairn_resume_argument = "ckpt_path"

    def __init__(self, trainer: Any, open_checkpointer: Callable[[], Checkpointer]) -> None:
        self._trainer, self._open_checkpointer = trainer, open_checkpointer
        fit = self._fit = trainer.fit_loop
        epoch = self._epoch = fit.epoch_loop
        wrappers: list[tuple[Any, str, Callable[..., None]]] = [
            (fit, "run", self._run),
            (fit, "setup_data", self._set_up_data),
            (fit, "on_advance_start", self._start_epoch),
            (epoch, "on_run_start", self._open_data),
            (epoch, "advance", self._train_batch),
            (epoch, "on_advance_end", self._end_batch),
            (fit, "on_advance_end", self._end_epoch),
            (fit, "on_run_end", self._end_training),
        ]
        for loop, name, _ in wrappers:
            _adapters.require_members(FRAMEWORK, loop, name, "on_iteration_done")
        _adapters.require_members(FRAMEWORK, fit, "_data_fetcher", "_combined_loader", "epoch_progress")
        _adapters.require_members(
            FRAMEWORK, epoch, "_should_accumulate", "_should_check_val_fx", "_num_ready_batches_reached", "_results"
        )
        _adapters.require_members(FRAMEWORK, epoch.val_loop, "_combined_loader")

        self._metrics = LoggedMetrics(trainer)
        self._reader: EpochReader | None = None
        self._data_setup: dict[str, Any] | None = None
        self._stored: dict[str, Any] | None = None
        self._averagers = [callback for callback in trainer.callbacks if isinstance(callback, WeightAveraging)]
        self._unaveraged_weights: dict[str, Any] | None = None
        self._resumed_random_state = contextlib.ExitStack()
        self._between_epochs = True
        self._has_updated = False
        self._has_validated = False
        self._stop_is_postponed = False
        self._last_step_is_pending = False
        self._finished = False
        self.is_reading = False
        """Whether Lightning has fetched a batch through this."""

        self._attached = contextlib.ExitStack()
        for loop, name, wrapper in wrappers:
            setattr(loop, name, functools.partial(wrapper, getattr(loop, name)))
            self._attached.callback(delattr, loop, name)

    def detach(self) -> None:
        self._attached.close()

    def state_dict(self) -> dict[str, Any]:
        if self._stored is not None:
            return self._stored
        progress = self._fit.state_dict()
        progress["state_dict"].pop("combined_loader", None)
        hooks = hook_state(self._trainer, progress)
        if self._unaveraged_weights is not None:
            # WeightAveraging puts these back in the model when it is restored.
            hooks["current_model_state"] = self._unaveraged_weights
        return {
            "progress": progress,
            "hooks": hooks,
            "metrics": self._metrics.state(),
            "data_setup": self._data_setup,
            "position": self._reader.position(ended=self._between_epochs) if self._reader else None,
            "has_validated": self._has_validated,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Keeps it for later, since each part must be restored at its own place in the loop."""
        self._stored = state

    def _run(self, run: Callable[[], None]) -> None:
        # Only now, since Lightning has just set its own signal handlers, which would have replaced Cairn's.
        with self._open_checkpointer() as self._checkpoints, self._resumed_random_state:
            self._track()
            self._resume()
            run()
            if self._stored is not None:
                _adapters.warn_of_finished_run(self._checkpoints)
                for averager in self._averagers:
                    averager.on_train_end(self._trainer, self._trainer.lightning_module)
            # After on_train_end, in which a callback may put averaged weights in place.
            if self._last_step_is_pending:
                self._end_step(finished=True)

    def _track(self) -> None:
        trainer, checkpoints = self._trainer, self._checkpoints
        checkpoints.track("default", trainer.lightning_module, trainer.optimizers[:1])
        for index, optimizer in enumerate(trainer.optimizers):
            if index > 0:
                checkpoints.track_optimizer("default", f"optimizer_{index}", optimizer)
            # Lightning does not count the updates of an optimizer that the module has taken out of its wrapper.
            self._attached.callback(optimizer.register_step_post_hook(self._note_update).remove)
        for index, config in enumerate(trainer.lr_scheduler_configs):
            checkpoints.track(f"scheduler_{index}", config.scheduler)
        checkpoints.track("lightning", self)

    def _resume(self) -> None:
        trainer = self._trainer
        start = _adapters.resume(self._checkpoints, trainer.lightning_module)
        if self._stored is None:
            if start.step == 0 and trainer.global_step > 0:
                self._checkpoints.set_progress(Progress(step=trainer.global_step, epoch=trainer.current_epoch))
            return
        if trainer.ckpt_path is not None and trainer.is_global_zero:
            logger.warning("the run goes on from %s, and not from ckpt_path (%s)", start.checkpoint, trainer.ckpt_path)
        self._resumed_random_state.enter_context(unchanged_random_state())
        self._restore(self._stored)
        self._has_validated = self._stored["has_validated"]
        trainer.should_stop |= _has_early_stopping_fired(trainer)

    def _restore(self, stored: dict[str, Any]) -> None:
        self._fit.load_state_dict(stored["progress"])
        for loop in (self._fit, self._epoch, self._epoch.val_loop):
            loop.on_iteration_done()
        restore_hook_state(self._trainer, stored["hooks"], stored["progress"])
        self._metrics.restore(stored["metrics"])

    def _end_resume(self, stored: dict[str, Any]) -> None:
        """Restores once more, over whatever the hooks that start a fit or an epoch have reset."""
        self._restore(stored)
        self._stored = None
        self._resumed_random_state.close()

    def _set_up_data(self, set_up: Callable[[], None]) -> None:
        """The first time after a resume, this makes the loaders as they were last made."""
        fit, generators = self._fit, LoaderGenerators()
        counters = fit.epoch_progress.current
        if self._data_setup is None and self._stored is not None and self._stored["data_setup"] is not None:
            self._data_setup, epoch = self._stored["data_setup"], counters.processed
            generators.set_state(self._data_setup["random"])
            counters.processed = counters.completed = self._data_setup["epoch"]
            set_up()
            counters.processed = counters.completed = epoch
            return
        fetcher, setup = fit._data_fetcher, {"epoch": counters.processed, "random": generators.state()}
        set_up()
        if fit._data_fetcher is not fetcher:
            self._data_setup = setup

    def _start_epoch(self, start: Callable[[], None]) -> None:
        stored, self._between_epochs = self._stored, False
        if stored is None:
            return start()
        validation = self._epoch.val_loop._combined_loader
        if validation is not None and self._has_validated:
            start_persistent_workers(validation.flattened)
        position = stored["position"]
        if position is not None and not position["ended"]:
            trainer = self._trainer
            schedulers = [config.scheduler for config in trainer.lr_scheduler_configs]
            with _adapters.unchanged_by_epoch_start(trainer.lightning_module, trainer.optimizers, schedulers):
                return start()
        if position is not None:
            self._new_reader().resume_after(position)
        self._end_resume(stored)
        start()

    def _open_data(self, open_data: Callable[[Any], None], fetcher: Any) -> None:
        def opened() -> Iterator[Any]:
            open_data(fetcher)
            batches: Iterator[Any] = fetcher
            return batches

        trainer, stored = self._trainer, self._stored
        reader = self._reader = self._new_reader()
        if stored is None:
            return reader.start(opened)
        reader.resume(stored["position"], opened, trainer.num_training_batches, trainer.accumulate_grad_batches)
        self._end_resume(stored)
        counters = self._epoch.batch_progress.current
        if reader.taken != stored["position"]["taken"]:
            counters.ready = counters.started = counters.processed = counters.completed = reader.taken
        fetcher.fetched = counters.ready + len(fetcher.batches)

    def _new_reader(self) -> EpochReader:
        fetcher, loaders = self._fit._data_fetcher, self._fit._combined_loader.flattened
        if hasattr(fetcher, "iterator_wrapper"):
            raise UsageError(
                "Cairn cannot tell how far a training_step has read its dataloader_iter. Have it take a batch instead."
            )
        _adapters.require_members(FRAMEWORK, fetcher, "batches", "fetched", "length")
        replicas = (self._trainer.distributed_sampler_kwargs or {}).get("num_replicas", 1)
        return EpochReader(fetcher, loaders, replicas * batch_size_of(loaders[0]), reads_ahead=fetcher.length is None)

    def _train_batch(self, train: Callable[[Any], None], fetcher: Any) -> None:
        assert self._reader is not None
        self.is_reading = True
        step = self._trainer.global_step
        train(_Batches(self._reader, fetcher))
        # A GradScaler skips an optimizer's step, but Lightning counts it.
        self._has_updated |= self._trainer.global_step != step
        self._metrics.add_stored_sums()

    def _note_update(self, *_: object) -> None:
        self._has_updated = True

    def _end_batch(self, validate: Callable[[Any], None], fetcher: Any) -> None:
        self._postpone_stop()
        # Lightning validates once more before it stops, which the run that goes on from here must not notice.
        with unchanged_random_state() if self._validates_only_to_stop(fetcher) else contextlib.nullcontext():
            validate(fetcher)
        self._has_validated |= self._epoch.val_loop.batch_progress.total.ready > 0
        self._postpone_stop()
        # An epoch's last step ends with the epoch.
        if self._has_updated and not self._epoch._num_ready_batches_reached() and not self._is_stopping_early():
            self._end_step(finished=self._epoch.done)

    def _postpone_stop(self) -> None:
        """A checkpoint has no gradients, so a stop waits for the update that is being accumulated."""
        trainer = self._trainer
        wanted = trainer.should_stop or self._stop_is_postponed
        self._stop_is_postponed = wanted and self._epoch._should_accumulate() and not self._is_stopping_early()
        trainer.should_stop = wanted and not self._stop_is_postponed

    def _validates_only_to_stop(self, fetcher: Any) -> bool:
        if not self._trainer.should_stop:
            return False
        self._trainer.should_stop = False
        is_due = self._epoch._should_check_val_fx(fetcher)
        self._trainer.should_stop = True
        return not is_due

    def _is_stopping_early(self) -> bool:
        """Whether training is over for good, and not for now, as it is at a time limit."""
        return bool(self._trainer.should_stop and _has_early_stopping_fired(self._trainer) and self._epoch.done)

    def _end_epoch(self, end: Callable[[], None]) -> None:
        end()
        if self._finished:
            return
        self._between_epochs = True
        self._metrics.end_epoch()
        self._last_step_is_pending = self._is_complete()
        if not self._last_step_is_pending:
            self._end_step(finished=False)

    def _end_training(self, end: Callable[[], None]) -> None:
        """The export is to have the averaged weights, but a run whose limit is raised must go on from the others."""
        if self._averagers:
            self._unaveraged_weights = copy.deepcopy(self._trainer.lightning_module.state_dict())
        end()

    def _is_complete(self) -> bool:
        """As the loop's `done`, which would log its reason a second time."""
        trainer = self._trainer
        if 0 <= trainer.max_steps <= trainer.global_step or 0 <= trainer.max_epochs <= trainer.current_epoch:
            return True
        return bool(trainer.should_stop and self._fit.done)

    def _end_step(self, *, finished: bool) -> None:
        self._has_updated, self._finished = False, finished
        logged = self._metrics.take_new()
        _adapters.end_step(self._checkpoints, logged, ends_epoch=self._between_epochs, finished=finished)


def _has_early_stopping_fired(trainer: Any) -> bool:
    stoppers = [callback for callback in trainer.callbacks if isinstance(callback, EarlyStopping)]
    for stopper in stoppers:
        _adapters.require_members(FRAMEWORK, stopper, "stopping_reason")
    return any(stopper.stopping_reason.name != "NOT_STOPPED" for stopper in stoppers)
