"""Tracks what is neither a module nor an optimizer: anything with `state_dict`, and a few things without."""

from typing import Any

import numpy
import torch

from cairn._core import Describer
from cairn._data_loaders import DataLoader
from cairn._dicts import Dict
from cairn._errors import UsageError
from cairn._log import logger
from cairn._schedulers import Scheduler
from cairn._state import Stateful


class _Generator(Stateful):
    """A rank that is new to a run keeps its seed, since with the first rank's state it would draw the same numbers."""

    def state(self) -> Any:
        if isinstance(self.source, torch.Generator):
            return {self.source.device.type: self.source.get_state()}
        return self.source.bit_generator.state

    def restore(self, state: Any) -> None:
        if not isinstance(self.source, torch.Generator):
            self.source.bit_generator.state = state
        elif self.source.device.type in state:
            self.source.set_state(state[self.source.device.type])
        else:
            logger.warning("%s is of another kind of device, so the generator keeps its seed", self._title)

    def describe(self, describer: Describer) -> None:
        if describer.new_rank:
            describer.decline_tensors("")
        else:
            super().describe(describer)


def stateful(source: object, name: str, replicated: bool) -> Stateful:
    if isinstance(source, torch.Generator | numpy.random.Generator):
        return _Generator(source, name, False)
    if isinstance(source, torch.optim.lr_scheduler.LRScheduler):
        return Scheduler(source, name, replicated)
    if isinstance(source, torch.utils.data.DataLoader) and hasattr(source, "next_iter_state"):
        return DataLoader(source, name, replicated)
    if hasattr(source, "state_dict") and hasattr(source, "load_state_dict"):
        return Stateful(source, name, replicated)
    if type(source) is dict:
        return Dict(source, name, replicated)
    remedy = "Give it those methods, or track a dict of its values."
    if isinstance(source, torch.utils.data.DataLoader):
        remedy = "Use torchdata's StatefulDataLoader in its place."
    raise UsageError(
        f"cannot track '{name}', since {type(source).__name__} lacks state_dict() or load_state_dict(). {remedy}"
    )
