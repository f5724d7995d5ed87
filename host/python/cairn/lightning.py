"""Cairn for Lightning. docs/adapters.md has the details.

trainer = lightning.Trainer(callbacks=[cairn.lightning.Checkpoint("run.toml")])
"""

from collections.abc import Sequence
from typing import Any

from lightning.pytorch import callbacks, strategies

from cairn._adapters import unsupported_version
from cairn._checkpointer import Checkpointer
from cairn._children import EarlyProtection
from cairn._config import Config, session_for
from cairn._errors import UsageError
from cairn._lightning_loop import FRAMEWORK, FitLoop

__all__ = ["Checkpoint"]

_REFUSED_STRATEGIES = (
    strategies.DeepSpeedStrategy,
    strategies.FSDPStrategy,
    strategies.SingleDeviceXLAStrategy,
    strategies.XLAStrategy,
)
_REFUSED_CALLBACKS = (callbacks.BaseFinetuning, callbacks.ModelPruning)


class Checkpoint(callbacks.Checkpoint):  # type: ignore[misc]
    """Has `Trainer.fit` resume by itself, and save as the config says. It takes the default ModelCheckpoint's place.

    `config` and `overrides` are as for `cairn.Checkpointer`. If a signal stops the run, `fit` raises SystemExit with
    `cairn.EXIT_PREEMPTED`.
    """

    best_model_path = ""
    """Lightning reads this for `ckpt_path="best"`, and then says that there is no such file of its own."""

    def __init__(self, config: Config, *, overrides: Sequence[str] = ()) -> None:
        self._config, self._overrides = config, overrides
        self._loop: FitLoop | None = None
        self._protection: EarlyProtection | None = None

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        if stage != "fit":
            return
        if isinstance(trainer.strategy, _REFUSED_STRATEGIES):
            raise UsageError(
                f"Cairn cannot reach the state that {type(trainer.strategy).__name__} holds. Use DDP, or shard the "
                "model with fully_shard under ModelParallelStrategy."
            )
        for callback in trainer.callbacks:
            if isinstance(callback, _REFUSED_CALLBACKS):
                raise UsageError(
                    f"{type(callback).__name__} changes the parameters or their groups during a fit, so its "
                    "checkpoints would not fit the script that resumes them. Make each phase a fit of its own, "
                    "with its own run.dir."
                )
        if sum(isinstance(callback, Checkpoint) for callback in trainer.callbacks) > 1:
            raise UsageError("a Trainer takes one cairn.lightning.Checkpoint. Give its config several streams instead.")
        # Lightning may start a loader's workers before its loop, to count the steps or for the sanity check.
        if not trainer.fast_dev_run and session_for(self._config, self._overrides).handles_signals:
            self._protection = EarlyProtection()

    def on_fit_start(self, trainer: Any, pl_module: Any) -> None:
        # A trial run must neither resume the real one nor add to it.
        if not trainer.fast_dev_run:
            self._loop = FitLoop(trainer, lambda: Checkpointer(self._config, overrides=self._overrides))

    def on_train_batch_start(self, trainer: Any, pl_module: Any, batch: Any, batch_idx: int) -> None:
        if self._loop is not None and not self._loop.is_reading:
            raise unsupported_version(FRAMEWORK, "its loop has gone around the methods that Cairn wraps")

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self._detach()

    def on_fit_end(self, trainer: Any, pl_module: Any) -> None:
        self._detach()

    def _detach(self) -> None:
        self._protection = None
        if self._loop is not None:
            self._loop.detach()
            self._loop = None
