"""Gives the core a config, which it alone reads and checks."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from cairn import _core
from cairn._errors import UsageError

Config = str | os.PathLike[str] | Mapping[str, Any]


def session_for(config: Config, overrides: Sequence[str]) -> _core.Session:
    assignments = [overrides] if isinstance(overrides, str) else list(overrides)
    for assignment in assignments:
        # A config may have tables of the program's own, but an override of one would reach nobody.
        if not re.match(r"\s*(run|plugins|resume|checkpoint)\b.*=", str(assignment)):
            raise UsageError(
                f"cannot override {assignment!r}. Give a list of texts such as 'run.dir=runs/b', each of which starts "
                "with run, plugins, resume or checkpoint."
            )
    if isinstance(config, str | os.PathLike):
        return _core.Session(os.fsencode(config), True, assignments)
    if not isinstance(config, Mapping):
        raise UsageError(f"a config is the path of a TOML file, or its tables as a dict, not {type(config).__name__}")
    import tomli_w

    return _core.Session(tomli_w.dumps(_as_toml(config, "")).encode(), False, assignments)


def _as_toml(value: Any, key: str) -> Any:
    """A key whose value is None is left out."""
    if isinstance(value, Mapping):
        return {str(name): _as_toml(item, f"{key}.{name}") for name, item in value.items() if item is not None}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        return [_as_toml(item, key) for item in value]
    raise UsageError(f"the config: {key[1:]} must be a number, text, a flag, a list or a dict, not {value!r}")
