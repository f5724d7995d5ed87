"""What Lightning's callbacks, datamodule, precision plugin and module add to a checkpoint through their hooks."""

import copy
from typing import Any

import lightning
import torch


def hook_state(trainer: Any, progress: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint as Lightning would show it to the hooks, less what Cairn tracks by itself."""
    module, precision = trainer.lightning_module, trainer.precision_plugin
    shown_only, originals = _shown_only(trainer, progress), _stored_if_changed(trainer)
    checkpoint = {
        "epoch": trainer.current_epoch,
        "global_step": trainer.global_step,
        "pytorch-lightning_version": lightning.__version__,
        **shown_only,
        **{key: copy.copy(original) for key, original in originals.items()},
        "callbacks": {callback.state_key: state for callback in trainer.callbacks if (state := callback.state_dict())},
    }
    for owner in (precision, trainer.datamodule):
        if owner is not None and (state := owner.state_dict()):
            checkpoint[type(owner).__qualname__] = state
    precision.on_save_checkpoint(checkpoint)
    for callback in trainer.callbacks:
        callback.on_save_checkpoint(trainer, module, checkpoint)
    module.on_save_checkpoint(checkpoint)
    for key, original in originals.items():
        shown = checkpoint.get(key, {})
        checkpoint[key] = {name: value for name, value in shown.items() if value is not original.get(name)}
    return {key: value for key, value in checkpoint.items() if key not in shown_only}


def restore_hook_state(trainer: Any, stored: dict[str, Any], progress: dict[str, Any]) -> None:
    module, precision = trainer.lightning_module, trainer.precision_plugin
    # A copy, since this may be called twice, and a hook may keep what it is given and change it.
    checkpoint = _shown_only(trainer, progress) | copy.deepcopy(stored)
    for key, original in _stored_if_changed(trainer).items():
        checkpoint[key] = original | checkpoint.get(key, {})
    module.on_load_checkpoint(checkpoint)
    precision.on_load_checkpoint(checkpoint)
    for owner in (precision, trainer.datamodule):
        if owner is not None and type(owner).__qualname__ in checkpoint:
            owner.load_state_dict(checkpoint[type(owner).__qualname__])
    for callback in trainer.callbacks:
        callback.on_load_checkpoint(trainer, module, checkpoint)
    for callback in trainer.callbacks:
        if state := checkpoint.get("callbacks", {}).get(callback.state_key):
            callback.load_state_dict(state)


def _shown_only(trainer: Any, progress: dict[str, Any]) -> dict[str, Any]:
    """The entries that hooks expect to find, but which Cairn stores in its own way."""
    loops = {name: getattr(trainer, name).state_dict() for name in ("validate_loop", "test_loop", "predict_loop")}
    return {
        "loops": {"fit_loop": copy.deepcopy(progress), **loops},
        # A subclass's own method may need the other ranks.
        "optimizer_states": [torch.optim.Optimizer.state_dict(optimizer) for optimizer in trainer.optimizers],
        "lr_schedulers": [config.scheduler.state_dict() for config in trainer.lr_scheduler_configs],
    }


def _stored_if_changed(trainer: Any) -> dict[str, dict[str, Any]]:
    """The entries of which only the items that a hook adds or replaces are stored, as WeightAveraging does."""
    entries = {"state_dict": trainer.lightning_module.state_dict()}
    for owner in (trainer.lightning_module, trainer.datamodule):
        if owner is not None and owner.hparams:
            entries[owner.CHECKPOINT_HYPER_PARAMS_KEY] = dict(owner.hparams)
    return entries
