"""What transformers' Trainer counts and logs, and the state of its callbacks."""

import copy
from typing import Any

import torch.distributed as dist
from transformers.trainer_callback import ExportableState

# The other fields of a TrainerState follow from this job's arguments.
_FIELDS = (
    "epoch",
    "global_step",
    "num_input_tokens_seen",
    "total_flos",
    "best_metric",
    "best_global_step",
    "best_model_checkpoint",
)
RUNNING_SUMS = ("_tr_loss", "_total_loss_scalar", "_globalstep_last_logged", "current_flos")
"""The Trainer's attributes from which its next log is made."""


def trainer_state(trainer: Any) -> dict[str, Any]:
    return {
        "fields": {name: getattr(trainer.state, name) for name in _FIELDS},
        "sums": {name: getattr(trainer, name) for name in RUNNING_SUMS},
        # It grows with the run, so one rank stores it for all.
        "log_history": trainer.state.log_history if trainer.is_world_process_zero() else None,
        "callbacks": {key: one.state().get("attributes", {}) for key, one in _stateful_callbacks(trainer).items()},
    }


def restore_trainer_state(trainer: Any, stored: dict[str, Any]) -> None:
    """It is collective."""
    vars(trainer.state).update(stored["fields"])
    vars(trainer).update(copy.deepcopy(stored["sums"]))
    # The Trainer leaves these out of its figure for this job's speed.
    trainer._initial_num_input_tokens_seen = trainer.state.num_input_tokens_seen
    history = [copy.copy(stored["log_history"])]
    if dist.is_initialized():
        dist.broadcast_object_list(history)
    trainer.state.log_history = history[0]


def restore_callbacks(trainer: Any, stored: dict[str, Any]) -> None:
    """In place, so that the script keeps its objects, and the arguments that it gave them."""
    for key, callback in _stateful_callbacks(trainer).items():
        for name, value in stored["callbacks"].get(key, {}).items():
            setattr(callback, name, value)


def _stateful_callbacks(trainer: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for callback in trainer.callback_handler.callbacks:
        if isinstance(callback, ExportableState):
            key = type(callback).__name__
            while key in found:
                key += "+"
            found[key] = callback
    return found
