"""Cairn for transformers' Trainer. docs/adapters.md has the details.

trainer = cairn.huggingface.Trainer(model, args, train_dataset=data, checkpoints="run.toml")
"""

import inspect
import os
from typing import Any

import transformers
from transformers.trainer_utils import SaveStrategy, get_last_checkpoint

from cairn._adapters import require_members, unsupported_version
from cairn._config import Config
from cairn._errors import UsageError
from cairn._huggingface_loop import EPOCH_ARGUMENTS, FRAMEWORK, TrainLoop

__all__ = ["Trainer"]


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """A Trainer whose `train` resumes by itself, and saves as the config `checkpoints` says.

    That config is as for `cairn.Checkpointer`, and all other arguments are transformers' own. For a subclass from
    another library, name this one first: `class Mine(cairn.huggingface.Trainer, Theirs)`.

    It sets `args.save_strategy` to "no", unless `load_best_model_at_end` or `push_to_hub` needs transformers' own
    checkpoints. If a signal stops the run, `train` raises SystemExit with `cairn.EXIT_PREEMPTED`.
    """

    def __init__(self, *args: Any, checkpoints: Config, **kwargs: Any) -> None:
        _check_version()
        super().__init__(*args, **kwargs)
        _check_settings(self)
        self.__config = checkpoints
        self.__loop: TrainLoop | None = None
        if not self.args.load_best_model_at_end and not self.args.push_to_hub:
            self.args.save_strategy = SaveStrategy.NO

    def train(
        self, resume_from_checkpoint: str | bool | None = None, trial: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        """As in transformers. `resume_from_checkpoint` counts only until the run has a checkpoint of Cairn's."""
        if trial is not None:
            raise UsageError(
                "the trials of a search would resume each other's checkpoints. Search with transformers' own Trainer."
            )
        if resume_from_checkpoint is True:
            folder = self.args.output_dir
            resume_from_checkpoint = get_last_checkpoint(folder) if os.path.isdir(folder) else None
        try:
            with TrainLoop(self, self.__config) as self.__loop:
                return super().train(resume_from_checkpoint, trial, *args, **kwargs)
        finally:
            self.__loop = None

    def _init_training_state(self, *args: Any, **kwargs: Any) -> tuple[int, int]:
        epochs, batches = super()._init_training_state(*args, **kwargs)
        if self.__loop is not None:
            self.__loop.first_epoch = epochs
        # Cairn's checkpoint may be of an earlier epoch than resume_from_checkpoint, so the loop must allow for all.
        return 0, batches

    def _run_epoch(self, **arguments: Any) -> None:
        if self.__loop is None:
            raise UsageError("training has begun without a call of cairn.huggingface.Trainer.train()")
        self.__loop.run_epoch(super()._run_epoch, arguments)


def _check_version() -> None:
    run_epoch = getattr(transformers.Trainer, "_run_epoch", None)
    if run_epoch is None or not inspect.signature(run_epoch).parameters.keys() >= EPOCH_ARGUMENTS:
        raise unsupported_version(FRAMEWORK, "its Trainer has no _run_epoch with the arguments that Cairn knows")


def _check_settings(trainer: Any) -> None:
    require_members(FRAMEWORK, trainer, "is_deepspeed_enabled", "_load_rng_state", "current_flos")
    require_members(FRAMEWORK, super(Trainer, trainer), "_init_training_state")
    args = trainer.args
    if trainer.is_deepspeed_enabled or args.device.type == "xla" or transformers.utils.is_sagemaker_mp_enabled():
        raise UsageError("Cairn cannot reach the state that DeepSpeed, XLA or SageMaker holds. Use DDP or FSDP2.")
    if "layerwise" in args.optim:
        raise UsageError(
            "Cairn cannot reach the state of a layerwise optimizer. Choose an `optim` without that suffix."
        )
    if args.auto_find_batch_size:
        raise UsageError("auto_find_batch_size may find another size at each resume. Set the batch size yourself.")
    if getattr(args, "enable_jit_checkpoint", False):
        raise UsageError("enable_jit_checkpoint writes what Cairn would not resume. Set run.handle_signals instead.")
