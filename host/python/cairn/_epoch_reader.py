"""Reads an epoch's batches in such a way that another process can go on from any of them.

A loader that keeps its position is simply restored. Any other reads the epoch again up to there, with the random state
that it had the first time. That brings back the order, the workers' generators and any batch that was read ahead.
"""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch

from cairn._adapters import is_rank_zero, warn_on_rank_zero
from cairn._errors import MismatchError
from cairn._loaders import LoaderGenerators, RandomState, has_persistent_workers, keeps_position
from cairn._log import logger

Position = dict[str, Any]

# How much of a batch is kept to recognize it by.
_SAMPLED_TENSORS = 4
_SAMPLED_ELEMENTS = 128
# Of the batches that a resume goes past: one for the sampler to shuffle at, and the two whose random state is stored.
_ALWAYS_LOADED = 3


class EpochReader:
    """Reads one epoch of `source`, which takes its batches from the `loaders`.

    `width` is the number of samples in a batch, over all ranks. With `reads_ahead`, the source has always taken one
    more batch from the loaders than it has given out. `open_after`, if there is one, opens the source after a number of
    batches without loading those.
    """

    def __init__(
        self,
        source: Iterable[Any],
        loaders: Sequence[Any],
        width: int,
        *,
        reads_ahead: bool = False,
        open_after: Callable[[int], Iterator[Any]] | None = None,
    ) -> None:
        self.taken = 0
        """How many batches have been given out."""
        self._source, self._loaders, self._reads_ahead = source, loaders, reads_ahead
        self._width, self._open_after = width, open_after
        self._ranks = torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1
        self._keeps_position = all(map(keeps_position, loaders))
        self._generators = LoaderGenerators(loaders)
        self._batches: Iterator[Any] = iter(())
        self._at_start = self._generators.state()
        # By the number of the batch. A sampler shuffles at the first, and the last two cover a source that reads ahead.
        self._before: dict[int, RandomState] = {}
        self._earlier_states: list[Any] | None = None
        self._sample: list[torch.Tensor] = []

    def start(self, open_source: Callable[[], Iterator[Any]]) -> None:
        self._at_start = self._generators.state()
        self._batches = open_source()

    def __iter__(self) -> "EpochReader":
        return self

    def __next__(self) -> Any:
        if not self._keeps_position or self._reads_ahead or self.taken == 0:
            self._before[self.taken] = self._generators.state()
            if self.taken > 2:
                self._before.pop(self.taken - 2, None)
        if self._keeps_position and self._reads_ahead:
            self._earlier_states = copy.deepcopy(self._loader_states())
        batch = next(self._batches)
        self.taken += 1
        if not self._keeps_position:
            self._sample = list(map(_sample_of, itertools.islice(_tensors_in(batch), _SAMPLED_TENSORS)))
        return batch

    def position(self, *, ended: bool) -> Position:
        """What `resume` needs, or `resume_after` if the epoch has `ended`."""
        position = {"ended": ended, "width": self._width, "ranks": self._ranks, "now": self._generators.state()}
        if self._keeps_position:
            position["states"] = self._loader_states() if ended or not self._reads_ahead else self._earlier_states
        if not ended:
            position |= {"taken": self.taken, "start": self._at_start, "before": self._before, "sample": self._sample}
        return position

    def resume(
        self, position: Position, open_source: Callable[[], Iterator[Any]], length: float, accumulation: int
    ) -> None:
        """Goes to a position within the epoch, which has `length` batches. It leaves the default generators changed."""
        self._generators.set_state(position["start"])
        self.start(open_source)
        taken = position["taken"]
        self.warn_of_other_layout(position)
        if not self._has_same_layout(position) or taken >= length:
            taken = min(taken * position["width"] // self._width, length - 1) // accumulation * accumulation
            warn_on_rank_zero(
                "the batches are not those of the checkpoint. The epoch goes on after batch %d of %d samples, so some "
                "samples may be seen twice.",
                *(taken, self._width),
            )
            self._read_again(int(taken), {0: position["before"][0]})
        elif self._keeps_position and "states" in position:
            self._restore_loaders(position)
        else:
            self._read_again(taken, position["before"])
            self._check_last_batch(position["sample"])

    def skip(self, count: int) -> None:
        """Goes past batches that were trained on without Cairn."""
        self._read_again(count, {})

    def resume_after(self, position: Position) -> None:
        """Leaves the loaders as the epoch that ended left them. It leaves the default generators changed."""
        self.warn_of_other_layout(position)
        if self._keeps_position and "states" in position and self._has_same_layout(position):
            for loader, state in zip(self._loaders, position["states"], strict=True):
                loader.load_state_dict(state)
                # The state is for this iterator. Left to the next epoch's, it would end that epoch at once.
                batches = iter(loader)
                if hasattr(loader, "dataset") and not isinstance(loader.dataset, torch.utils.data.IterableDataset):
                    next(batches, None)
        if any(map(has_persistent_workers, self._loaders)):
            _warn_of_workers("with persistent_workers")
        self._generators.set_state(position["now"])

    def warn_of_other_layout(self, position: Position) -> None:
        if not self._has_same_layout(position):
            warn_on_rank_zero(
                "a batch had %d samples on %d ranks, and now has %d on %d. Limits and schedules count steps, so choose "
                "an accumulation that keeps the samples in a step the same.",
                *(position["width"], position["ranks"], self._width, self._ranks),
            )

    def _has_same_layout(self, position: Position) -> bool:
        return bool(position["width"] == self._width and position["ranks"] == self._ranks)

    def _loader_states(self) -> list[Any]:
        return [loader.state_dict() for loader in self._loaders]

    def _restore_loaders(self, position: Position) -> None:
        for loader, state in zip(self._loaders, position["states"], strict=True):
            loader.load_state_dict(state)
        self.taken, self._before = position["taken"], position["before"]
        self._batches = self._open_at(position)
        self._generators.set_state(position["now"])
        if any(getattr(loader, "num_workers", 0) for loader in self._loaders):
            _warn_of_workers("of a stateful loader")

    def _open_at(self, position: Position) -> Iterator[Any]:
        if not self._reads_ahead:
            return iter(self._source)
        # To open such a source reads a batch, which must get the random numbers that it had. But each of torchdata's
        # loaders first draws a seed, unless a call of state_dict() has had it make its iterator already.
        self._loader_states()
        self._generators.set_state(position["before"][self.taken - 1])
        return iter(self._source)

    def _read_again(self, count: int, random_states: Mapping[int, RandomState]) -> None:
        if 0 in random_states:
            self._generators.set_state(random_states[0])
        if self._open_after is not None and count > _ALWAYS_LOADED:
            self._before[0] = self._generators.state()
            self.taken = count - _ALWAYS_LOADED
            self._batches = self._open_after(self.taken)
        elif is_rank_zero():
            logger.info("reading %d batches again, to go on where the epoch was", count)
        try:
            while self.taken < count:
                if self.taken in random_states:
                    self._generators.set_state(random_states[self.taken])
                next(self)
        except StopIteration:
            raise MismatchError(
                f"the checkpoint is at batch {count} of its epoch, but the data ends after {self.taken}. Train on the "
                'same data, or take only the weights with resume.mode = "weights".'
            ) from None

    def _check_last_batch(self, stored: list[torch.Tensor]) -> None:
        # A loader that has been swapped for one of the other kind leaves nothing to compare.
        if stored and self._sample and [one.tolist() for one in stored] != [one.tolist() for one in self._sample]:
            logger.warning(
                "this resume is not exact: batch %d of the epoch is not what it was before. The data has changed, or "
                "it depends on random numbers that Cairn cannot restore, such as those of persistent workers or of a "
                "generator within the dataset.",
                self.taken,
            )


def _tensors_in(batch: object) -> Iterator[torch.Tensor]:
    if isinstance(batch, torch.Tensor):
        if type(batch) is torch.Tensor and batch.layout == torch.strided and not batch.is_nested:
            yield batch
    elif isinstance(batch, Mapping | list | tuple):
        for item in batch.values() if isinstance(batch, Mapping) else batch:
            yield from _tensors_in(item)


def _sample_of(tensor: torch.Tensor) -> torch.Tensor:
    """A copy, since training may change the batch. It stays on its device, so that nothing waits for a GPU."""
    stride = tensor.numel() // _SAMPLED_ELEMENTS + 1
    return tensor.detach().reshape(-1)[::stride].clone(memory_format=torch.contiguous_format).view(torch.uint8)


def _warn_of_workers(which: str) -> None:
    warn_on_rank_zero(
        "the workers %s are seeded anew, so this resume is exact only if they draw no random numbers", which
    )
