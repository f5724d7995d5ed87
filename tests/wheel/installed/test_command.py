"""The `cairn` command that the wheel installs."""

import importlib.metadata
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(importlib.metadata.distribution("cairn-checkpoint").locate_file("cairn"))


def test_it_starts_without_importing_pytorch(command):
    done = command("--version", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.stdout == f"cairn {importlib.metadata.version('cairn-checkpoint')}\n"
    imported = re.findall(r"\| +(\S+)$", done.stderr, re.MULTILINE)
    assert "_cairn_command" in imported
    assert not {"cairn", "numpy", "torch"} & set(imported)


def test_it_lists_the_wheels_own_plugins(command):
    done = command("plugins")
    assert done.stderr == ""
    for name in ("ddp_full", "hf_export", "s3", "torch_files", "zero_sharded"):
        assert str(PACKAGE / f"plugins/libcairn_{name}.so") in done.stdout


def test_it_loads_every_plugin_on_glibc_2_28(toolchain):
    glibc = toolchain / "x86_64-conda-linux-gnu/sysroot/lib64"
    loader = [glibc / "ld-2.28.so", "--inhibit-cache", "--library-path", f"{glibc}:{toolchain / 'lib'}"]
    done = subprocess.run([*loader, PACKAGE / "cairn", "plugins"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "storage for s3:// URLs" in done.stdout


def test_train_says_what_to_do_instead(command):
    Path("run.toml").write_text(command("init").stdout)
    message = command("train", "run.toml", status=1).stderr
    assert "cairn.Checkpointer" in message
    assert "make install" in message


def test_a_wrong_command_has_the_programs_own_status_and_advice(command):
    assert "verify" in command("verfy", status=2).stderr


def test_it_ends_quietly_when_its_reader_has_gone():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([Path(sys.prefix, "bin/cairn"), "init"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")
