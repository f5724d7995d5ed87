"""The extension module, from host/python/binding. Paths, messages and files are bytes, since they need not be UTF-8.

A function that "waits" releases the GIL, and is called on a Worker.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import torch

from cairn._outline import Outline
from cairn._random import Generator
from cairn._ranks import Channel
from cairn._tensors import LocalTensor

VERSION: str
DTYPES: list[str]
"""PyTorch's names for the dtypes that Cairn stores."""

_Value: TypeAlias = bool | int | float | str
_Counters: TypeAlias = tuple[int, int, int, int]
_Stored: TypeAlias = tuple[str, list[int]]
"""A stored tensor's dtype and shape."""

def send_log_to(write: Callable[[int, bytes], None], /) -> None: ...
def show_debug_log(show: bool, /) -> None: ...
def close_gate(patience: float, /) -> None:
    """Keeps the core's threads out of Python from now on, and waits that many seconds for those that are in it."""

def obey_only_parent(exits_cleanly: bool, /) -> None:
    """Has this process ignore a SIGTERM from any process but its parent, for as long as that lives."""

def set_training_stream(gpu: int, stream: int, /) -> None: ...
def is_tokenizer_file(name: str, /) -> bool: ...
def is_processor_file(name: str, /) -> bool: ...

class Describer:
    """Takes the tensors and values of one tracked object, for a save or a load. It is valid only during that call."""

    @property
    def name(self) -> str: ...
    @property
    def loading(self) -> bool: ...
    @property
    def weights_only(self) -> bool: ...
    @property
    def rank(self) -> int: ...
    @property
    def world_size(self) -> int: ...
    @property
    def new_rank(self) -> bool:
        """The checkpoint has nothing of this rank's, so its per-rank values are the first rank's."""

    @property
    def is_foreign(self) -> bool:
        """Training is resumed from a checkpoint that another program wrote."""

    def add_problem(self, problem: str, /) -> None:
        """Makes the load fail before it changes anything, unless `resume.partial` is set."""

    def on_loaded(self, restore: Callable[[], object], /) -> None:
        """These are called in order, once the tensors have been filled."""

    def store(self, name: str, value: _Value, per_rank: bool) -> None: ...
    def stored_value(self, name: str, per_rank: bool) -> _Value | None: ...
    def add_module(self, tensors: list[tuple[str, LocalTensor, bool, bool]], /) -> None:
        """Each has a name, and says whether it is a parameter and whether it is frozen. Call this first."""

    def note_change_in_forward(self, parameter: torch.Tensor, /) -> None:
        """Says that it, and the slots that are added later, may change before `before_update`."""

    def add_tensor(self, name: str, tensor: LocalTensor, /) -> None: ...
    def stored_tensor(self, name: str, per_rank: bool) -> _Stored | None: ...
    def decline_tensors(self, prefix: str, /) -> None:
        """Says that the stored tensors whose names start with this may go unread."""

    def note_optimizer(self, kind: str, /) -> None: ...
    def note_update(self, parameter: torch.Tensor, /) -> str:
        """Says that an optimizer updates the parameter, and returns its name."""

    def add_slot(self, parameter: torch.Tensor, slot: str, tensor: LocalTensor, /) -> None: ...
    def stored_parameter(self, parameter: torch.Tensor, /) -> tuple[str, str] | None:
        """Its stored name and dtype, if it is stored in the shape that it has now."""

    def stored_slots(self, parameter: torch.Tensor, /) -> dict[str, tuple[str, list[int], bool]]:
        """Each has a dtype and a shape, and says whether ranks held different parts of it."""

    def held_slots(self, parameter: torch.Tensor, /) -> bool | None:
        """Whether this rank had any when it saved, or is the only one now. None if the layout has changed."""

    def describe_group(
        self, parameters: list[str], settings: Sequence[tuple[str, _Value, _Value | None]], /
    ) -> tuple[dict[str, _Value], dict[str, _Value]]:
        """Stores each setting's present and configured value. Returns those to restore, and all that is stored."""

class Session:
    """The core's Engine. `open`, `close` and all from `resume` on wait."""

    def __init__(self, config: bytes, is_file: bool, overrides: list[str], /) -> None: ...
    @property
    def timeout(self) -> float: ...
    @property
    def handles_signals(self) -> bool: ...
    @property
    def exports_own_tokenizer(self) -> bool:
        """Whether an export has a tokenizer only if the model does."""

    def open(
        self,
        rank: int,
        size: int,
        steps: Channel | None,
        commits: Channel | None,
        connect_local: Callable[[], Channel],
        run_on_caller: Callable[[Callable[[], None]], None],
        find_generators: Callable[[set[int]], dict[str, Generator]],
        /,
    ) -> None: ...
    def close(self, keep_snapshots: bool, /) -> None:
        """With `keep_snapshots`, overlapped saves commit too. No tensor may change meanwhile."""

    def interrupt(self) -> None:
        """Makes every call end soon, and commit nothing. Any thread may call this."""

    def track(self, name: str, describe: Callable[[Describer], None], /) -> None: ...
    def track_model(
        self, name: str, describe: Callable[[Describer], None], outline: Callable[[Describer], Outline | None], /
    ) -> None: ...
    def track_optimizer(self, model: str, name: str, describe: Callable[[Describer], None], /) -> None: ...
    def attach(self, model: str, name: str, contents: bytes, /, nested: bool) -> None: ...
    def inherit(self, model: str, name: str, contents: bytes, /) -> None:
        """Like `attach`, but a file that a load brings replaces this one."""

    def progress(self) -> _Counters: ...
    def dir(self) -> bytes: ...
    def take_saves(self) -> list[tuple[str, int, bytes, int, float, float, list[bytes]]]: ...
    def is_overlapping(self) -> bool:
        """Whether a save can commit only after `before_update`, or a `close` that keeps snapshots."""

    def try_before_update(self) -> bool:
        """Does nothing and returns False if `before_update` would have to wait."""

    def resume(self) -> tuple[_Counters, bytes, bool]: ...
    def load_weights(self, checkpoint: bytes, model: str, /) -> None: ...
    def set_progress(self, step: int, epoch: int, epoch_step: int, episode: int, /) -> None: ...
    def before_update(self) -> None: ...
    def release_tensors(self) -> None:
        """Like `before_update`, but it begins no step."""

    def check_state(self) -> None:
        """Raises now for tracked state that a later save would refuse."""

    def end_step(
        self, ends_epoch: bool, ends_episode: bool, metrics: Mapping[str, float], stop: bool, finished: bool, /
    ) -> tuple[bool, int]: ...
    def save(self, stream: str, /) -> None: ...
    def finish(self) -> None: ...
    def share_text(self, text: str, /) -> list[tuple[int, str]]:
        """Every distinct text, with the first rank that gave it."""

class WeightsReader:
    """All but `interrupt` and `tensors` wait."""

    def open(self, place: bytes, model: str, /) -> None: ...
    def close(self) -> None: ...
    def interrupt(self) -> None: ...
    def tensors(self) -> list[tuple[str, int, str, list[int]]]:
        """Each has a name, the index of its data, a dtype and a shape. Tied tensors have the same index."""

    def read(self, addresses: dict[int, Any], /) -> None: ...
    def files(self) -> dict[bytes, bytes]: ...
