"""What a LightningModule has logged. Early stopping and plateau schedules go by it, so an exact resume needs it."""

import copy
from typing import Any

import torch
import torchmetrics


class LoggedMetrics:
    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        self._results = trainer.fit_loop.epoch_loop._results
        self._reported: dict[str, Any] = {}
        self._stored_sums: dict[str, dict[str, torch.Tensor]] = {}

    def take_new(self) -> dict[str, Any]:
        """What has been logged since the last call. An older validation says nothing of the present weights."""
        before, self._reported = self._reported, dict(self._trainer.callback_metrics)
        return {name: value for name, value in self._reported.items() if value is not before.get(name)}

    def state(self) -> dict[str, Any]:
        sums = {
            key: dict(result.metric_state)
            for key, result in self._results.items()
            if result.is_tensor and result.meta.on_epoch and not result.has_reset
        }
        return {
            "latest": dict(self._trainer.callback_metrics),
            "sums": self._stored_sums | sums,
            "objects": {name: (one.update_count, dict(one.metric_state)) for name, one in self._objects().items()},
        }

    def restore(self, stored: dict[str, Any]) -> None:
        stored = copy.deepcopy(stored)
        self._trainer.callback_metrics.update(stored["latest"])
        self._reported, self._stored_sums = stored["latest"], stored["sums"]
        for name, metric in self._objects().items():
            if name in stored["objects"]:
                metric._update_count, state = stored["objects"][name]
                for key, value in state.items():
                    setattr(metric, key, value)

    def add_stored_sums(self) -> None:
        """For after each batch. Lightning has no place for an epoch's sum until something is logged under its name."""
        for key in self._stored_sums.keys() & self._results.keys():
            result, stored = self._results[key], self._stored_sums.pop(key)
            is_extreme = result.meta.is_max_reduction or result.meta.is_min_reduction
            for name, value in stored.items():
                combine = result.meta.reduce_fx if is_extreme else torch.add
                setattr(result, name, combine(value.to(result.value.device), getattr(result, name)))

    def end_epoch(self) -> None:
        self._stored_sums = {}

    def _objects(self) -> dict[str, Any]:
        """The module's torchmetrics, whose state is not in its `state_dict`."""
        modules = self._trainer.lightning_module.named_modules()
        return {name: module for name, module in modules if isinstance(module, torchmetrics.Metric)}
