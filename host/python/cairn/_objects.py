"""Tracks what is neither a module nor an optimizer: anything with `state_dict`, and a few things without."""

import json
from collections.abc import Iterator
from typing import Any

import numpy
import torch

from cairn._core import Describer
from cairn._dicts import Originals, refill
from cairn._errors import UsageError
from cairn._log import logger
from cairn._random import unchanged_random_state
from cairn._state import check_storable, describe_state


class Stateful:
    """An object with `state_dict` and `load_state_dict`."""

    def __init__(self, source: Any, name: str, replicated: bool) -> None:
        self.source, self._replicated = source, replicated
        self._title = f"the state of '{name}'"
        check_storable(self.state(), self._title)

    def state(self) -> Any:
        return self.source.state_dict()

    def restore(self, state: Any) -> None:
        self.source.load_state_dict(state)

    def describe(self, describer: Describer) -> None:
        if not describer.weights_only:
            describe_state(
                describer, "state", self.state(), self.restore, title=self._title, replicated=self._replicated
            )


class _Dict(Stateful):
    def __init__(self, source: Any, name: str, replicated: bool) -> None:
        super().__init__(source, name, replicated)
        self._originals = Originals(source)
        self._kept: list[str] = []

    def state(self) -> Any:
        return self.source

    def restore(self, state: Any) -> None:
        refill(self.source, state, set(self._kept))

    def describe(self, describer: Describer) -> None:
        super().describe(describer)
        describer.store("kept", json.dumps(self._originals.kept()), per_rank=True)
        if describer.loading:
            self._kept = json.loads(str(describer.stored_value("kept", per_rank=True) or '[""]'))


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


class _Scheduler(Stateful):
    """A scheduler's state has the optimizer's learning rates, and must not bring back one that the user has edited."""

    def __init__(self, source: Any, name: str, replicated: bool) -> None:
        super().__init__(source, name, replicated)
        self._configured = [[float(rate) for rate in part.base_lrs] for part in _parts_with_base_rates(source)]

    def describe(self, describer: Describer) -> None:
        super().describe(describer)
        configured = json.dumps(self._configured)
        describer.store("configured_lrs", configured, per_rank=True)
        if describer.loading and describer.stored_value("configured_lrs", per_rank=True) not in (None, configured):
            describer.on_loaded(self._keep_configured_rates)

    def _keep_configured_rates(self) -> None:
        for part, rates in zip(_parts_with_base_rates(self.source), self._configured, strict=True):
            part.base_lrs = list(rates)


def _parts_with_base_rates(scheduler: Any) -> Iterator[Any]:
    if hasattr(scheduler, "base_lrs"):
        yield scheduler
    for part in getattr(scheduler, "_schedulers", ()):
        yield from _parts_with_base_rates(part)


class _DataLoader(Stateful):
    """torchdata's StatefulDataLoader, which draws a random number whenever it makes an iterator."""

    def state(self) -> Any:
        # Asked for its state before it has an iterator, it would make one, ahead of the sampler's set_epoch().
        if self.source._iterator is None:
            return self.source.next_iter_state or {}
        return self.source.state_dict()

    def restore(self, state: Any) -> None:
        loader = self.source
        loader.load_state_dict(state)
        if state:
            loader._get_iterator = self._make_first_iterator

    def _make_first_iterator(self) -> Any:
        """The run that was never stopped had made this iterator already, so to make it again must draw nothing."""
        del self.source._get_iterator
        with unchanged_random_state():
            return self.source._get_iterator()


def stateful(source: object, name: str, replicated: bool) -> Stateful:
    if isinstance(source, torch.Generator | numpy.random.Generator):
        return _Generator(source, name, False)
    if isinstance(source, torch.optim.lr_scheduler.LRScheduler):
        return _Scheduler(source, name, replicated)
    if isinstance(source, torch.utils.data.DataLoader) and hasattr(source, "next_iter_state"):
        return _DataLoader(source, name, replicated)
    if hasattr(source, "state_dict") and hasattr(source, "load_state_dict"):
        return Stateful(source, name, replicated)
    if type(source) is dict:
        return _Dict(source, name, replicated)
    remedy = "Give it those methods, or track a dict of its values."
    if isinstance(source, torch.utils.data.DataLoader):
        remedy = "Use torchdata's StatefulDataLoader in its place."
    raise UsageError(
        f"cannot track '{name}', since {type(source).__name__} lacks state_dict() or load_state_dict(). {remedy}"
    )
