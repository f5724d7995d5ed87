"""Whether the kit's programs can start on this machine, and the environment in which they do."""

import importlib.util
import json
import os
import platform
import runpy
import subprocess
import sys
from pathlib import Path

# With these, a check would join someone's job, load other plugins or leave tests out.
NOT_PASSED_ON = ("CAIRN_", "GTEST_", "RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "MASTER_", "TORCHELASTIC_")


class Unsuitable(Exception):
    """Says what the machine lacks, and what to do about it."""


def find_torch(kit: Path) -> Path:
    """The folder of this interpreter's PyTorch, if the kit was built for it. Importing it would take seconds."""
    needs = json.loads((kit / "python/needs.json").read_text())
    library, version = platform.libc_ver()
    if platform.machine() != needs["processor"] or library != "glibc" or numbers(version) < numbers(needs["glibc"]):
        raise Unsuitable(
            f"This kit needs Linux on {needs['processor']} with glibc {needs['glibc']} or later, but this is "
            f"{platform.platform()}. Run it on such a machine, or in a container with a newer distribution."
        )
    spec = importlib.util.find_spec("torch")
    folder = Path(spec.origin).parent if spec and spec.origin else None
    found = runpy.run_path(str(folder / "version.py"))["__version__"] if folder else None
    if folder and found == needs["torch"]:
        return folder
    raise Unsuitable(
        f"This kit is built for pip's PyTorch {needs['torch']}, and LibTorch's ABI changes with every version, but "
        f"{sys.executable} has {found or 'none'}. Set PYTHON to an interpreter that has that version, which "
        f"`pip install torch=={needs['torch'].partition('+')[0]}` installs."
    )


def numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def environment_for(kit: Path, torch: Path) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(NOT_PASSED_ON)}
    # The kit's C++ runtime comes first, since it may be newer than the system's. The driver may be among the rest.
    folders = [kit / "lib", torch / "lib", torch.parent / "nvidia/cu13/lib", environment.get("LD_LIBRARY_PATH")]
    return environment | {
        "LD_LIBRARY_PATH": os.pathsep.join(str(folder) for folder in folders if folder),
        "CAIRN_BENCH_BRIDGE": str(kit / "lib/libcairn_bench_bridge.so"),
    }


def list_gpus() -> list[str]:
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        lines = subprocess.run(query, capture_output=True, text=True, timeout=10, check=True).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.replace(", ", ", driver ") for line in lines if line]


def describe(kit: Path, gpus: list[str]) -> str:
    needs = json.loads((kit / "python/needs.json").read_text())
    listed = "; ".join(gpus) or "nvidia-smi lists no GPU"
    return f"Cairn {needs['cairn']}; PyTorch {needs['torch']}; {len(os.sched_getaffinity(0))} cores; {listed}."
