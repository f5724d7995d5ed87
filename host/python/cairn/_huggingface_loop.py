"""Fits a Checkpointer into the loop of transformers' Trainer.

A step ends when the next batch is asked for, or with its epoch, and so after its logging and evaluation. The Trainer is
never told of a resume: it is handed the rest of the epoch as if that were a whole one.
"""

import contextlib
from collections.abc import Callable, Iterator
from types import TracebackType
from typing import Any

import transformers
from accelerate.data_loader import DataLoaderShard, skip_first_batches
from torch.utils.data import IterableDataset

from cairn import _adapters
from cairn._checkpointer import Checkpointer
from cairn._config import Config
from cairn._epoch_reader import EpochReader
from cairn._errors import MismatchError
from cairn._huggingface_state import RUNNING_SUMS, restore_callbacks, restore_trainer_state, trainer_state
from cairn._loaders import start_persistent_workers
from cairn._log import logger
from cairn._progress import Progress
from cairn._random import unchanged_random_state

FRAMEWORK = f"transformers {transformers.__version__}"

EPOCH_ARGUMENTS = {
    "epoch",
    "train_dataloader",
    "steps_in_epoch",
    "num_update_steps_per_epoch",
    "resume_from_checkpoint",
    "steps_trained_in_current_epoch",
}
"""Those of `Trainer._run_epoch` that this reads or replaces."""


class TrainLoop(transformers.TrainerCallback):  # type: ignore[misc]
    """One call of `Trainer.train`. While it lasts, this is the first of the Trainer's callbacks."""

    cairn_resume_argument = "resume_from_checkpoint"

    def __init__(self, trainer: Any, config: Config) -> None:
        self._trainer, self._config = trainer, config
        self._cleanup = contextlib.ExitStack()
        self._resumed_random_state = self._cleanup.enter_context(contextlib.ExitStack())
        self._repeated_epoch_start = contextlib.ExitStack()
        self.first_epoch = 0
        """That of resume_from_checkpoint."""
        self._checkpoints: Checkpointer | None = None
        self._reader: EpochReader | None = None
        self._stored: dict[str, Any] | None = None
        self._logged: dict[str, Any] = {}
        self._epoch: int | None = None
        self._epoch_length = 0
        self._skipped_batches = 0
        self._was_stopping = False
        self._ended_step = 0
        self._between_epochs = True
        self._has_uncounted_epoch = False
        self._has_evaluated = False
        self._stopped_early = False
        self._finished = False

    def __enter__(self) -> "TrainLoop":
        self._trainer.callback_handler.callbacks.insert(0, self)
        self._cleanup.callback(self._trainer.remove_callback, self)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, exception: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._cleanup.__exit__(kind, exception, traceback)
        if kind is None and self._checkpoints is None:
            raise _adapters.unsupported_version(FRAMEWORK, "it has trained without calling on_train_begin")

    def state_dict(self) -> dict[str, Any]:
        if self._stored is not None:
            return self._stored
        return {
            "trainer": trainer_state(self._trainer),
            "epoch": self._epoch,
            "max_steps": self._trainer.state.max_steps,
            "position": self._reader.position(ended=self._between_epochs) if self._reader else None,
            "has_evaluated": self._has_evaluated,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Keeps it for later, since each part must be restored at its own place in the loop."""
        self._stored = state

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        trainer = self._trainer
        _adapters.require_members(FRAMEWORK, trainer, *RUNNING_SUMS)
        checkpoints = self._checkpoints = self._cleanup.enter_context(Checkpointer(self._config))
        tokenizer = trainer.processing_class if hasattr(trainer.processing_class, "save_pretrained") else None
        checkpoints.track("default", trainer.model, trainer.optimizer, tokenizer=tokenizer)
        checkpoints.track("scheduler", trainer.lr_scheduler)
        if trainer.accelerator.scaler is not None:
            checkpoints.track("scaler", trainer.accelerator.scaler)
        checkpoints.track("trainer", self)
        start = _adapters.resume(checkpoints, trainer.model)
        if self._stored is not None:
            if state.global_step > 0:
                _adapters.warn_on_rank_zero(
                    "the run goes on from %s, and not from resume_from_checkpoint (step %d)",
                    *(start.checkpoint, state.global_step),
                )
            self._resume(self._stored, start.finished)
            if self._is_complete():
                _adapters.warn_of_finished_run(checkpoints)
        elif start.step == 0 and state.global_step > 0:
            checkpoints.set_progress(Progress(step=state.global_step, epoch=int(state.epoch)))
        self._ended_step = state.global_step

    def _resume(self, stored: dict[str, Any], finished: bool) -> None:
        trainer = self._trainer
        self._resumed_random_state.enter_context(unchanged_random_state())
        restore_trainer_state(trainer, stored["trainer"])
        self._epoch, self._has_evaluated = stored["epoch"], stored["has_evaluated"]
        restore_callbacks(trainer, stored["trainer"])
        self._stopped_early = finished and self._is_stopping_early()
        if not self._stopped_early:
            self._check_limit(stored.get("max_steps", 0))
        self._cleanup.callback(setattr, trainer.args, "eval_on_start", trainer.args.eval_on_start)
        trainer.args.eval_on_start = False

    def _check_limit(self, earlier_limit: int) -> None:
        """The Trainer turns a limit in epochs into one in steps, which falls as a step takes more samples."""
        args, state = self._trainer.args, self._trainer.state
        has_epochs_left = args.max_steps < 0 and state.epoch < args.num_train_epochs
        if has_epochs_left and state.max_steps <= state.global_step < earlier_limit:
            raise MismatchError(
                f"the run is at step {state.global_step} of {earlier_limit}, but its epochs now make only "
                f"{state.max_steps} steps, so it would end without training. Choose a batch size and an accumulation "
                "that keep the samples in a step the same, or set max_steps."
            )

    def on_epoch_begin(self, args: Any, state: Any, control: Any, train_dataloader: Any = None, **_: Any) -> None:
        stored = self._stored
        if stored is None:
            return
        if self._is_complete():
            return self._guard_epoch_start()
        if self._epoch:
            start_persistent_workers([train_dataloader])
        if self._has_evaluated and args.dataloader_persistent_workers:
            self._start_evaluation_workers()
        # Between epochs, the other callbacks must find everything in place. Within one, they have had their turn.
        position = stored["position"]
        if position is None or position["ended"]:
            if position is not None:
                self._new_reader(train_dataloader).resume_after(position)
            self._end_resume(stored)
        else:
            self._guard_epoch_start()

    def _guard_epoch_start(self) -> None:
        """It lasts through the other callbacks' on_epoch_begin, until `run_epoch`."""
        trainer = self._trainer
        guard = _adapters.unchanged_by_epoch_start(trainer.model, [trainer.optimizer], [trainer.lr_scheduler])
        self._repeated_epoch_start.enter_context(guard)

    def _start_evaluation_workers(self) -> None:
        datasets = self._trainer.eval_dataset
        names = datasets if isinstance(datasets, dict) else [None] if datasets is not None else []
        start_persistent_workers([self._trainer.get_eval_dataloader(name) for name in names])

    def _end_resume(self, stored: dict[str, Any]) -> None:
        # Once more, over whatever their own on_train_begin has reset.
        restore_callbacks(self._trainer, stored["trainer"])
        self._stored = None
        self._resumed_random_state.close()

    def run_epoch(self, run: Callable[..., None], arguments: dict[str, Any]) -> None:
        """Takes the place of `Trainer._run_epoch`, which is `run`."""
        trainer = self._trainer
        self._repeated_epoch_start.close()
        taken_over = arguments["resume_from_checkpoint"] if self._epoch is None else None
        if self._epoch is None:
            self._epoch = self.first_epoch
        if self._is_complete():
            trainer.control.should_training_stop = True
            return self._finish()

        loader, self._epoch_length = arguments["train_dataloader"], arguments["steps_in_epoch"]
        if taken_over is None:
            reader = self._open_epoch(loader)
        else:
            reader = self._take_over_epoch(loader, taken_over, arguments["steps_trained_in_current_epoch"])
        self._skipped_batches, self._was_stopping = reader.taken, trainer.control.should_training_stop
        skipped_steps = reader.taken // trainer.args.gradient_accumulation_steps
        rest_of_epoch = {
            "epoch": self._epoch,
            "train_dataloader": self._batches(reader, loader),
            "steps_in_epoch": self._epoch_length - reader.taken,
            "num_update_steps_per_epoch": arguments["num_update_steps_per_epoch"] - skipped_steps,
            "resume_from_checkpoint": None,
        }
        run(**arguments | rest_of_epoch)
        if not self._finished:
            self._end_epoch(loader, is_last=arguments["epoch"] + 1 >= trainer.state.num_train_epochs)

    def _new_reader(self, loader: Any) -> EpochReader:
        args = self._trainer.args
        width = self._trainer.get_total_train_batch_size(args) // args.gradient_accumulation_steps

        def open_after(count: int) -> Iterator[Any]:
            rest = skip_first_batches(loader, count)
            _set_epoch(rest, self._epoch)
            return iter(rest)

        # Only by loading the batches again do workers get back to their random state.
        can_skip = (
            type(loader) is DataLoaderShard
            and loader.num_workers == 0
            and not isinstance(loader.dataset, IterableDataset)
        )
        return EpochReader(loader, [loader], width, open_after=open_after if can_skip else None)

    def _open_epoch(self, loader: Any) -> EpochReader:
        trainer, stored = self._trainer, self._stored
        _set_epoch(loader, self._epoch)
        reader = self._reader = self._new_reader(loader)
        self._between_epochs = False
        if stored is None or trainer.args.ignore_data_skip:
            reader.start(lambda: iter(loader))
            if stored is not None:
                reader.warn_of_other_layout(stored["position"])
        else:
            accumulation = trainer.args.gradient_accumulation_steps
            reader.resume(stored["position"], lambda: iter(loader), self._epoch_length, accumulation)
        if stored is not None:
            self._end_resume(stored)
        return reader

    def _take_over_epoch(self, loader: Any, checkpoint: str, taken: int) -> EpochReader:
        """Goes on from one of transformers' own checkpoints, whose random state it has left for this moment."""
        self._trainer._load_rng_state(checkpoint)
        reader = self._open_epoch(loader)
        if taken > 0:
            with unchanged_random_state():
                reader.skip(taken)
        return reader

    def _batches(self, reader: EpochReader, loader: Any) -> Iterator[Any]:
        while True:
            if self._has_pending_step() and not self._is_exhausted(loader):
                self._end_step(finished=False)
            try:
                yield next(reader)
            except StopIteration:
                return

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._reader is None or self._epoch is None:
            raise _adapters.unsupported_version(FRAMEWORK, "its loop has gone around _run_epoch")
        # The Trainer has measured it in the rest of the epoch.
        state.epoch = self._epoch + self._reader.taken / self._epoch_length

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        # What eval_on_start logs says nothing of the first step's weights.
        if self._has_pending_step():
            self._logged.update(logs or {})

    def on_evaluate(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._has_evaluated = True

    def on_epoch_end(self, args: Any, state: Any, control: Any, train_dataloader: Any = None, **_: Any) -> None:
        """A callback may have stopped the run for now, as at a time limit. Then this epoch has not really ended."""
        # A stream's last step may end before the stream is known to. The Trainer takes the empty rest for no data.
        if self._reader is not None and 0 < self._skipped_batches == self._reader.taken:
            control.should_training_stop = self._was_stopping
        if not control.should_training_stop or self._is_exhausted(train_dataloader):
            return
        if state.global_step >= state.max_steps or self._is_stopping_early():
            return
        if self._has_pending_step():
            self._end_step(finished=True)
            return self._finish()
        logger.warning("training has stopped in the middle of a step, so Cairn saves nothing more")
        assert self._checkpoints is not None
        self._checkpoints.close()
        self._finished = True

    def _end_epoch(self, loader: Any, *, is_last: bool) -> None:
        assert self._epoch is not None
        stops = self._trainer.control.should_training_stop
        if not stops or self._is_exhausted(loader):
            self._epoch += 1
            self._between_epochs = self._has_uncounted_epoch = True
        finished = stops or is_last or self._is_complete()
        # Data of unknown length may end within a step. The Trainer carries those gradients into the next epoch.
        if self._has_pending_step():
            self._end_step(finished=finished)
        if finished:
            self._trainer.control.should_training_stop = True
            self._finish()

    def _has_pending_step(self) -> bool:
        return bool(self._trainer.state.global_step != self._ended_step)

    def _is_exhausted(self, loader: Any) -> bool:
        assert self._reader is not None
        return self._reader.taken >= self._epoch_length or bool(getattr(loader, "end_of_dataloader", False))

    def _is_stopping_early(self) -> bool:
        return any(
            isinstance(callback, transformers.EarlyStoppingCallback)
            and callback.early_stopping_patience_counter >= callback.early_stopping_patience
            for callback in self._trainer.callback_handler.callbacks
        )

    def _is_complete(self) -> bool:
        state = self._trainer.state
        has_had_all_epochs = self._trainer.args.max_steps < 0 and (self._epoch or 0) >= state.num_train_epochs
        return bool(self._stopped_early or state.global_step >= state.max_steps or has_had_all_epochs)

    def _end_step(self, *, finished: bool) -> None:
        assert self._checkpoints is not None
        logged, self._logged = self._logged, {}
        ends_epoch, self._has_uncounted_epoch = self._has_uncounted_epoch, False
        self._ended_step = self._trainer.state.global_step
        _adapters.end_step(self._checkpoints, logged, ends_epoch=ends_epoch, finished=finished)

    def _finish(self) -> None:
        """Before load_best_model_at_end, whose weights must not be stored as those of the last step."""
        assert self._checkpoints is not None
        self._finished = True
        self._checkpoints.finish()


def _set_epoch(loader: Any, epoch: int | None) -> None:
    """As `Trainer._run_epoch` would, if it were given the loader itself."""
    inner_sampler = getattr(getattr(loader, "batch_sampler", None), "batch_sampler", None)
    for part in (loader, inner_sampler):
        if part is not None and hasattr(part, "set_epoch"):
            part.set_epoch(epoch)
