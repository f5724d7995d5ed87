"""What Lightning's callbacks, datamodule, precision plugin and module add to a checkpoint through their hooks."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import lightning
import torch

from cairn._log import logger


def hook_state(trainer: Any) -> dict[str, Any]:
    """A checkpoint as Lightning would show it to the hooks, less what Cairn tracks by itself."""
    module, precision = trainer.lightning_module, trainer.precision_plugin
    weights = module.state_dict()
    checkpoint = {
        "epoch": trainer.current_epoch,
        "global_step": trainer.global_step,
        "pytorch-lightning_version": lightning.__version__,
        "state_dict": copy.copy(weights),
        "callbacks": {callback.state_key: state for callback in trainer.callbacks if (state := callback.state_dict())},
    }
    for owner in (precision, trainer.datamodule):
        if owner is not None and (state := owner.state_dict()):
            checkpoint[type(owner).__qualname__] = state
    precision.on_save_checkpoint(checkpoint)
    for callback in trainer.callbacks:
        callback.on_save_checkpoint(trainer, module, checkpoint)
    module.on_save_checkpoint(checkpoint)
    # A hook may have added weights or replaced them, as WeightAveraging does.
    shown = checkpoint.get("state_dict", {})
    checkpoint["state_dict"] = {name: value for name, value in shown.items() if value is not weights.get(name)}
    return checkpoint


def restore_hook_state(trainer: Any, stored: dict[str, Any]) -> None:
    module, precision = trainer.lightning_module, trainer.precision_plugin
    # A copy, since this may be called twice, and a hook may keep what it is given and change it.
    checkpoint = copy.deepcopy(stored)
    checkpoint["state_dict"] = module.state_dict() | checkpoint["state_dict"]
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


@contextlib.contextmanager
def unchanged_by_epoch_start(trainer: Any) -> Iterator[None]:
    """For a resume within an epoch, which calls on_train_epoch_start for the second time.

    Those hooks must run, for what they set up and no checkpoint has. But what they do to the checkpoint's state has
    been done already.
    """
    module = trainer.lightning_module
    buffers = {name: buffer.clone() for name, buffer in module.named_buffers()}
    versions = [(name, parameter, parameter._version) for name, parameter in module.named_parameters()]
    groups = [(group, dict(group)) for optimizer in trainer.optimizers for group in optimizer.param_groups]
    schedulers = [(one.scheduler, copy.deepcopy(one.scheduler.state_dict())) for one in trainer.lr_scheduler_configs]
    yield
    with torch.no_grad():
        for name, buffer in module.named_buffers():
            if name in buffers and buffers[name].shape == buffer.shape:
                buffer.copy_(buffers[name])
    for scheduler, state in schedulers:
        scheduler.load_state_dict(state)
    for group, settings in groups:
        group.update(settings)
    # There may be no room for a copy of the parameters.
    if changed := [name for name, parameter, version in versions if parameter._version != version]:
        logger.warning(
            "this resume is not exact: on_train_epoch_start has changed %s a second time. Change parameters in "
            "on_train_epoch_end instead.",
            changed[0],
        )
