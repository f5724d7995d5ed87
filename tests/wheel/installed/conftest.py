import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parents[3]


@pytest.fixture(scope="session")
def toolchain():
    """The one that built the wheel."""
    return Path(os.environ["WHEEL_TOOLCHAIN"])


@pytest.fixture(scope="session")
def command():
    """Runs the `cairn` that pip has installed, and checks its exit status."""

    def run(*arguments, status=0, env=None):
        done = subprocess.run([Path(sys.prefix, "bin/cairn"), *arguments], capture_output=True, text=True, env=env)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
