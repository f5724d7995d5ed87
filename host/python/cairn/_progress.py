"""What a Checkpointer tells a training loop."""

from dataclasses import dataclass

EXIT_PREEMPTED = 75
"""The exit status for a run that a signal has stopped, and that should be started again."""


@dataclass(frozen=True)
class Progress:
    """How much has been finished."""

    step: int = 0
    epoch: int = 0
    epoch_step: int = 0
    """The steps since the last epoch ended."""
    episode: int = 0


@dataclass(frozen=True)
class Start(Progress):
    """Where a run starts."""

    checkpoint: str | None = None
    """The path or URL of what was loaded, if anything was. For a local stream, it is the part on rank 0's host."""
    finished: bool = False
    """The run had ended with `end_step(finished=True)`, so skip the loop."""


@dataclass(frozen=True)
class StepResult:
    """What `end_step` returns. It is the same on every rank."""

    stop: bool = False
    """The resumable streams are committed, and the loop should end."""
    signal: int = 0
    """The signal that asked for the stop, if one did."""


@dataclass(frozen=True)
class SaveStats:
    """A checkpoint that has been committed, and what it cost. The times are rank 0's."""

    stream: str
    step: int
    path: str
    """For a local stream, this is the part on rank 0's host."""
    bytes: int
    blocked_seconds: float
    """How long training waited, for the save before too."""
    commit_seconds: float
    """From the start of the snapshot to the commit."""
    pruned: tuple[str, ...]
    """The checkpoints that `keep` let go after this commit."""
