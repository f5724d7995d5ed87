"""Sends the core's log to the logger `cairn`."""

import logging

from cairn import _core

logger = logging.getLogger("cairn")

# In the order of cairn::log::Level.
_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR)


def follow_level() -> None:
    """Has the core write debug messages only if the logger wants them."""
    _core.show_debug_log(logger.isEnabledFor(logging.DEBUG))


def _write(level: int, message: bytes) -> None:
    logger.log(_LEVELS[level], "%s", message.decode(errors="backslashreplace"))


_core.send_log_to(_write)
