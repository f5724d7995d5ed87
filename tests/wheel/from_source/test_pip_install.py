"""`pip install git+file://…`, of what has been committed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[3]

ROUND_TRIP = """
import sys, torch, cairn
assert cairn.__file__.startswith(sys.prefix), cairn.__file__
model = torch.nn.Linear(2, 2)
with cairn.Checkpointer({"run": {"dir": "run"}, "checkpoint": {"all": {"plugin": "ddp_full"}}}) as checkpoints:
    checkpoints.track("default", model)
    checkpoints.resume()
    checkpoints.end_step()
assert torch.equal(cairn.load_weights("run/all")["weight"], model.weight)
"""


@pytest.fixture
def venv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # As for a user, pip's clone gets a toolchain of its own.
    monkeypatch.delenv("WHEEL_TOOLCHAIN", raising=False)
    subprocess.run([sys.executable, "-m", "venv", "venv"], check=True)
    return tmp_path / "venv"


def pip_install(venv, env=None):
    arguments = [venv / "bin/pip", "install", "--no-deps", "--no-cache-dir", f"git+{REPOSITORY.as_uri()}"]
    return subprocess.run(arguments, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_it_builds_a_package_that_works_after_its_toolchain_is_gone(venv):
    done = pip_install(venv)
    assert done.returncode == 0, done.stdout
    # The dependencies are borrowed, to save a second download of PyTorch.
    (packages,) = venv.glob("lib/python3.*/site-packages")
    borrowed = [folder for folder in sys.path if Path(folder).name == "site-packages"]
    (packages / "borrowed.pth").write_text("\n".join(borrowed))

    subprocess.run([venv / "bin/python", "-c", ROUND_TRIP], check=True)
    subprocess.run([venv / "bin/cairn", "verify", "run/all"], check=True)
    assert b"storage for s3:// URLs" in subprocess.check_output([venv / "bin/cairn", "plugins"])


def test_without_a_conda_tool_it_says_what_to_install(venv, tmp_path):
    programs = tmp_path / "programs"
    programs.mkdir()
    for name in ("cmp", "dirname", "git", "ls"):
        (programs / name).symlink_to(shutil.which(name))
    environment = {name: value for name, value in os.environ.items() if name not in ("CONDA_EXE", "MAMBA_EXE")}
    done = pip_install(venv, environment | {"PATH": str(programs)})
    assert done.returncode != 0
    assert "none of them is in PATH" in done.stdout
    assert "install a wheel that `make wheel` has built" in done.stdout
    assert "Traceback" not in done.stdout
