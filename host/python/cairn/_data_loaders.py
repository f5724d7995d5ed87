"""Tracks torchdata's StatefulDataLoader."""

import functools
import json
from typing import Any

from cairn._core import Describer
from cairn._log import logger
from cairn._random import unchanged_random_state
from cairn._state import Stateful


class DataLoader(Stateful):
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

    def describe(self, describer: Describer) -> None:
        now = {"workers": self.source.num_workers, "batch_size": self.source.batch_size, "ranks": describer.world_size}
        describer.store("configured", json.dumps(now), per_rank=True)
        stored = describer.stored_value("configured", per_rank=True) if describer.loading else None
        before = json.loads(stored) if isinstance(stored, str) else now
        if before["workers"] != now["workers"]:
            describer.add_problem(f"{describer.name} can go on only with num_workers={before['workers']}")
            describer.decline_tensors("")
            return
        super().describe(describer)
        if before != now and describer.rank == 0:
            message = "the batch size or the number of ranks has changed, so '%s' may repeat or skip some samples"
            describer.on_loaded(functools.partial(logger.warning, message, describer.name))

    def _make_first_iterator(self) -> Any:
        """The run that was never stopped had made this iterator already, so to make it again must draw nothing."""
        loader = self.source
        del loader._get_iterator
        try:
            with unchanged_random_state():
                return loader._get_iterator()
        except StopIteration:
            logger.warning("%s lies past the end of this rank's data, which thus starts again", self._title)
            loader.next_iter_state = None
            return loader._get_iterator()
