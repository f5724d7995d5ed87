"""Cairn's exceptions, and how they cross to and from the core."""

import traceback


class Error(RuntimeError):
    """What Cairn raises, on every rank. The message names the cause and, where there is one, the remedy."""

    __module__ = "cairn"


class UsageError(Error):
    """A config, an argument or a call must change."""

    __module__ = "cairn"


class MismatchError(Error):
    """A checkpoint is sound, but does not fit what is tracked. Nothing has been loaded."""

    __module__ = "cairn"


class DamagedError(Error):
    """Stored bytes are not what was written."""

    __module__ = "cairn"


class StorageError(Error):
    """A disk or a bucket has failed. The same call may work later."""

    __module__ = "cairn"


class CancelledError(Error):
    """Work was given up, because of a failure that is reported elsewhere."""


# In the order of cairn::Error::Kind.
_KINDS = (Error, UsageError, MismatchError, DamagedError, StorageError, CancelledError)


def from_core(kind: int, message: bytes) -> Error:
    return _KINDS[kind](message.decode(errors="backslashreplace"))


def to_core(exception: BaseException) -> tuple[int, bytes]:
    if isinstance(exception, _KINDS) and type(exception) in _KINDS:
        kind, message = _KINDS.index(type(exception)), str(exception)
    else:
        kind, message = 0, "".join(traceback.format_exception_only(exception)).strip()
    return kind, message.encode(errors="backslashreplace")
