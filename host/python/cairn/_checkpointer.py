"""Cairn in your own training loop."""

import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from types import TracebackType
from typing import Any, SupportsFloat, TypeVar

import torch

from cairn import _children, _core, _log, _replicas
from cairn._config import Config, session_for
from cairn._errors import UsageError
from cairn._model_files import ModelFiles
from cairn._modules import Model, unwrapped
from cairn._objects import stateful
from cairn._optimizers import Optimizers, can_be_tracked_by_name
from cairn._outline import Outliner
from cairn._progress import Progress, SaveStats, Start, StepResult
from cairn._random import default_generators
from cairn._ranks import Ranks
from cairn._tensors import note_training_streams
from cairn._weights import Place
from cairn._worker import Worker, wait_for_closing_workers

T = TypeVar("T")
Self = TypeVar("Self", bound="Checkpointer")

# Some faults show only once training has begun, so the state is checked after these steps of a job. The first update
# may change nothing, in a warm-up.
_CHECKED_STEPS = (1, 10)


class Checkpointer:
    """Saves and restores what it tracks.

    Call `track`, then `resume`, then `end_step` after each step. Leaving a `with` block calls `finish`, or after an
    exception `close`. If torch.distributed is initialized, every rank makes the same calls in the same order, although
    each may track its own things. Failures raise `cairn.Error`, on every rank.

    Ctrl-C ends any wait. It closes the Checkpointer, and gives up the saves that have not been committed. With
    `run.handle_signals`, the first one stops the run with a checkpoint instead, and the second ends the process.
    """

    __module__ = "cairn"

    def __init__(self, config: Config, *, overrides: Sequence[str] = ()) -> None:
        """Checks the config, loads its plugins and locks the run folder.

        `config` is the path of a TOML file, or the same tables as a dict. Each override is "KEY=VALUE", as for
        `cairn train --set`.
        """
        _log.follow_level()
        session = self._session = session_for(config, overrides)
        wait_for_closing_workers()
        ranks = self._ranks = Ranks(session.timeout)
        self._models: dict[str, Model] = {}
        self._files = ModelFiles(session, ranks.rank)
        self._optimizers: list[Optimizers] = []
        self._hooks: list[Any] = []
        self._listener: Callable[[SaveStats], object] | None = None
        self._started = False
        self._steps_of_this_job = 0
        self._compares_replicas = ranks.size > 1
        self._progress = Progress()

        def interrupt() -> None:
            session.interrupt()
            ranks.hang_up()

        def clean_up(caller_waits: bool, hooks: list[Any] = self._hooks) -> None:
            overlapping = session.is_overlapping()
            keeps_snapshots = overlapping and caller_waits and ranks.all_are_leaving()
            if overlapping and not keeps_snapshots:
                _log.logger.warning("rank %d gives up the overlapped save of the last step", ranks.rank)
            session.close(keeps_snapshots)
            ranks.close()
            for hook in hooks:
                hook.remove()

        worker = self._worker = Worker(interrupt, clean_up, has_run=True)
        finalizer: Any = weakref.finalize(self, worker.close_in_background)
        finalizer.atexit = False
        try:
            channels = ranks.steps, ranks.commits, ranks.connect_local
            arguments = ranks.rank, ranks.size, *channels, worker.run_on_caller, default_generators
            worker.call(lambda: session.open(*arguments))
        except Exception:
            worker.close()
            raise
        self._dir = os.fsdecode(session.dir())
        if session.handles_signals:
            _children.protect_children_while_open(worker)

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, exception: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            if kind is None and self._started and self._worker.is_open:
                self.finish()
            elif kind is None and self._worker.was_interrupted:
                _log.logger.warning("the run's last steps are not saved, since a wait for Cairn was interrupted")
        finally:
            self.close()

    def track(
        self, name: str, source: object, optimizer: object = None, *, tokenizer: object = None, replicated: bool = False
    ) -> None:
        """Adds something to every checkpoint, under a name. Call it before `resume`.

        `source` is one of these:

        - An `nn.Module`, however it is wrapped or sharded, along with its `optimizer` if it has one. A rank with
          several pipeline stages gives a list of modules, and may give a list of optimizers. A transformers model is
          exported with its config, and with the `tokenizer` or processor that is given, or else the one it came with.
        - Anything with `state_dict` and `load_state_dict`, a dict, or a generator of torch or NumPy. Each rank's state
          is stored for that rank. With `replicated`, its tensors are the same on all ranks, and are stored once.

        A value that cannot be stored raises `cairn.UsageError`, which gives its path.
        """
        self._worker.require_ready()
        if not isinstance(name, str):
            raise UsageError('track() takes a name first, as in track("default", model, optimizer)')
        modules = [getattr(part, "submod", part) if _is_stage(part) else part for part in _as_list(source)]
        if modules and all(isinstance(module, torch.nn.Module) for module in modules):
            self._track_model(name, Model(modules, name), optimizer, tokenizer)
        elif can_be_tracked_by_name(source):
            raise UsageError(
                f"'{name}' is an optimizer, whose state is stored by parameter name. Track it with its module, as in "
                "track(name, model, optimizer)."
            )
        elif optimizer is not None or tokenizer is not None:
            raise UsageError(f"'{name}' is no nn.Module, so it takes neither an optimizer nor a tokenizer")
        else:
            self._session.track(name, stateful(source, name, replicated).describe)

    def track_optimizer(self, model: str, name: str, optimizer: object) -> None:
        """Tracks a further optimizer of a tracked model, under a name of its own. It may share parameters."""
        self._worker.require_ready()
        optimizers = Optimizers(_as_list(optimizer), model)
        self._session.track_optimizer(model, name, optimizers.describe)
        self._watch(optimizers)

    def attach(self, model: str, file_name: str, contents: str | bytes) -> None:
        """Keeps a file with a tracked model, in its checkpoints and exports. Only rank 0's files are stored."""
        self._worker.require_ready()
        self._files.attach(model, file_name, contents.encode() if isinstance(contents, str) else bytes(contents))

    def resume(self) -> Start:
        """Loads what `[resume]` asks for, if anything, and checks that every stream can save."""
        self._worker.require_ready()
        self._files.attach_configs()
        counters, checkpoint, finished = self._call(self._session.resume)
        if checkpoint:
            self._files.note_load()
        self._started = True
        return Start(*counters, checkpoint=os.fsdecode(checkpoint) or None, finished=finished)

    def load_weights(self, source: Place, *, model: str | None = None) -> None:
        """Loads weights and buffers alone from any checkpoint, export or Hugging Face folder.

        They go into the tracked `model`, or into all, and each rank reads only its own shards. For a run's first
        weights, call it when `resume` has loaded nothing.
        """
        self._call(lambda: self._session.load_weights(os.fsencode(source), model or ""))
        self._files.note_load()

    def set_progress(self, progress: Progress) -> None:
        """Sets the counters of a run that was trained so far without Cairn. Call it when `resume` has given step 0."""
        counters = progress.step, progress.epoch, progress.epoch_step, progress.episode
        self._call(lambda: self._session.set_progress(*counters))

    def before_update(self) -> None:
        """Waits until weights and optimizer state may change.

        A tracked optimizer's `step` calls this by itself. Under `mode = "overlap"`, call it before anything else
        changes them.
        """
        self._call(self._session.release_tensors)

    def end_step(
        self,
        metrics: Mapping[str, SupportsFloat] | None = None,
        *,
        stop: bool = False,
        finished: bool = False,
        ends_epoch: bool = False,
        ends_episode: bool = False,
    ) -> StepResult:
        """Counts the step, and starts the saves that are due.

        `metrics` are recorded in this step's checkpoints, for `keep.best`. With `stop`, the run stops here with a
        checkpoint to resume from. `finished` says that training is complete, as by early stopping, so that `finish`
        writes the exports too. Where ranks differ, rank 0 counts, but any rank can stop or finish the run.
        """
        if not isinstance(metrics, Mapping | None):
            raise UsageError('end_step() takes its metrics by name, as in end_step(metrics={"loss": loss})')
        numbers = {str(name): _as_number(name, value) for name, value in metrics.items()} if metrics else {}
        arguments = bool(ends_epoch), bool(ends_episode), numbers, bool(stop), bool(finished)
        result = StepResult(*self._call(lambda: self._session.end_step(*arguments)))
        self._steps_of_this_job += 1
        if self._steps_of_this_job in _CHECKED_STEPS and not result.stop:
            self._check_state()
        return result

    def save(self, stream: str | None = None) -> None:
        """Saves the step that last ended, in one stream or in all, and returns once that is committed."""
        self._call(lambda: self._session.save(stream or ""))

    def finish(self) -> None:
        """Saves every stream, or only the resumable ones after a stop, waits for the commits, and closes.

        If it fails, the Checkpointer stays open, so that you can remove the cause and call it again.
        """
        self._call(self._session.finish)
        self.close()

    def close(self) -> None:
        """Waits for the saves in flight, and releases the run folder. It starts no save, and may be called again."""
        self._worker.close()

    def on_saved(self, listener: Callable[[SaveStats], object]) -> None:
        """Has rank 0 call `listener` for each commit, from within the next `end_step`, `save` or `finish`."""
        self._listener = listener

    @property
    def progress(self) -> Progress:
        """The counters, as of the step that last ended."""
        return self._progress

    @property
    def dir(self) -> str:
        """The run folder or its URL, with its template filled in."""
        return self._dir

    def _call(self, function: Callable[[], T]) -> T:
        note_training_streams()
        try:
            result = self._worker.call(function)
        finally:
            if self._worker.is_ready:
                self._progress = Progress(*self._session.progress())
        for stream, step, path, size, blocked, commit, pruned in self._session.take_saves():
            if self._listener is not None:
                paths = tuple(map(os.fsdecode, pruned))
                self._listener(SaveStats(stream, step, os.fsdecode(path), size, blocked, commit, paths))
        return result

    def _track_model(self, name: str, model: Model, optimizer: object, tokenizer: object) -> None:
        optimizers = Optimizers(_as_list(optimizer), name) if _as_list(optimizer) else None
        if tokenizer is not None and not hasattr(tokenizer, "save_pretrained"):
            raise UsageError(f"the tokenizer is a {type(tokenizer).__name__}. Give one that has save_pretrained().")

        def describe(describer: _core.Describer) -> None:
            model.describe(describer)
            if optimizers is not None:
                optimizers.describe(describer)

        self._session.track_model(name, describe, Outliner(model.modules, optimizers))
        self._models[name] = model
        if optimizers is not None:
            self._watch(optimizers)
        self._files.add_model(name, unwrapped(model.modules[0]), tokenizer)

    def _watch(self, optimizers: Optimizers) -> None:
        self._optimizers.append(optimizers)
        # An optimizer must not keep its Checkpointer alive, and with it the lock on the run folder.
        reference = weakref.ref(self)

        def before_step(*_: object) -> None:
            checkpoints = reference()
            if checkpoints is not None and checkpoints._started and checkpoints._worker.is_open:
                checkpoints._begin_update()

        hook = torch.compiler.disable(before_step)
        self._hooks.extend(part.outer.register_step_pre_hook(hook) for part in optimizers.parts)

    def _begin_update(self) -> None:
        self._worker.require_ready()
        if not self._session.try_before_update():
            self._call(self._session.before_update)

    def _check_state(self) -> None:
        if self._steps_of_this_job == 1:
            self._files.warn_of_missing_tokenizers()
            self._call(self._session.check_state)
        if not self._compares_replicas:
            return
        mine = _replicas.digests_of(self._models, self._optimizers)
        mismatch = _replicas.describe_mismatch(self._call(lambda: self._session.share_text(mine)))
        self._compares_replicas = mismatch is None
        if mismatch is not None and self._ranks.rank == 0:
            _log.logger.warning("%s", mismatch)


def _as_list(value: object) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _is_stage(candidate: object) -> bool:
    return any(kind.__module__.startswith("torch.distributed.pipelining") for kind in type(candidate).__mro__)


def _as_number(name: str, value: Any) -> float:
    try:
        return float(value.detach() if isinstance(value, torch.Tensor) else value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise UsageError(f"the metric {name!r} must be one number: {error}") from None
