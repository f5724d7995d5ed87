"""Tracks a learning rate scheduler. Its state includes its settings, and must not undo an edit of those."""

import bisect
import copy
import functools
import json
from collections.abc import Iterator
from typing import Any

import torch

from cairn import _nested
from cairn._core import Describer
from cairn._log import logger
from cairn._state import Stateful


class Scheduler(Stateful):
    def __init__(self, source: Any, name: str, replicated: bool) -> None:
        super().__init__(source, name, replicated)
        self._name = name
        is_fresh = getattr(source, "last_epoch", 0) <= 0
        self._settings = [_settings_of(part, is_fresh) for part in _parts_of(source)]
        self._configured: list[Any] = [
            [type(part).__name__, {key: _as_text(value) for key, value in settings.items()}]
            for part, settings in zip(_parts_of(source), self._settings, strict=True)
        ]
        self._configured_text = json.dumps(self._configured)

    def describe(self, describer: Describer) -> None:
        describer.store("configured", self._configured_text, per_rank=True)
        stored = describer.stored_value("configured", per_rank=True) if describer.loading else None
        before = json.loads(stored) if isinstance(stored, str) else self._configured
        kinds, stored_kinds = ([kind for kind, _ in parts] for parts in (self._configured, before))
        if kinds != stored_kinds:
            describer.add_problem(f"{self._name} is {' of '.join(kinds)}, but is stored as {' of '.join(stored_kinds)}")
            describer.decline_tensors("")
            return
        super().describe(describer)
        if before != self._configured:
            settings = [settings for _, settings in before]
            describer.on_loaded(functools.partial(self._keep_edits, settings, warns=describer.rank == 0))

    def _keep_edits(self, stored: list[dict[str, str]], warns: bool) -> None:
        reshaped = False
        for part, settings, (_, now), before in zip(
            _parts_of(self.source), self._settings, self._configured, stored, strict=True
        ):
            for key in (key for key in settings if before.get(key, now[key]) != now[key]):
                setattr(part, key, copy.deepcopy(settings[key]))
                # The optimizer scales its rates by itself, and says so.
                reshaped |= key != "base_lrs"
                if warns and key != "base_lrs" and not key.startswith("_"):
                    message = "%s/%s has changed from %s to %s since the checkpoint; going on with the new value"
                    logger.warning(message, self._name, key, before[key], now[key])
        if reshaped:
            _move_to_new_curve(self.source)


def _parts_of(scheduler: Any) -> Iterator[Any]:
    yield scheduler
    for part in getattr(scheduler, "_schedulers", ()):
        yield from _parts_of(part)


def _settings_of(scheduler: Any, is_fresh: bool) -> dict[str, Any]:
    """Before its first step, all that a scheduler holds follows from its settings. Later, only `base_lrs` does."""
    return {
        key: copy.deepcopy(value)
        for key, value in scheduler.state_dict().items()
        if value is vars(scheduler).get(key) and key != "_last_lr" and (is_fresh or key == "base_lrs")
    }


def _as_text(setting: object) -> str:
    tensors: list[Any] = []
    text = _nested.encode(setting, "a setting", lambda _, tensor: tensors.append(tensor.tolist()))
    return text + (json.dumps(tensors) if tensors else "")


def _move_to_new_curve(scheduler: Any) -> None:
    """Most schedulers compute a rate from the one before, and so would go on from where the old curve was."""
    if isinstance(scheduler, torch.optim.lr_scheduler.SequentialLR):
        _move_to_new_curve(scheduler._schedulers[bisect.bisect_right(scheduler._milestones, scheduler.last_epoch)])
    elif hasattr(scheduler, "_get_closed_form_lr"):
        for group, rate in zip(scheduler.optimizer.param_groups, scheduler._get_closed_form_lr(), strict=True):
            group["lr"] = group["lr"].fill_(rate) if isinstance(group["lr"], torch.Tensor) else rate
