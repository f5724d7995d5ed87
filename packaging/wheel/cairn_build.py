"""The build backend (PEP 517) behind `pip install`. `make wheel` runs this file with the folder for the wheel.

Cairn needs C++ libraries that PyPI does not have. So this installs the pinned toolchain from conda-forge, and leaves
the work to the scikit-build-core and the auditwheel in it. WHEEL_TOOLCHAIN names another folder for the toolchain.
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD_FOLDER = ROOT / "build" / "wheel-build"  # as in pyproject.toml
PLATFORM = "manylinux_2_28_x86_64"  # the sysroot of environment-wheel.yml

# These describe the caller's Python, compiler or libraries, and would lead the toolchain's astray.
FOREIGN_SETTINGS = (
    *("PYTHONHOME", "PYTHONPATH", "PIP_PREFIX", "PIP_REQUIRE_VIRTUALENV", "PIP_TARGET", "PIP_USER"),
    *("CFLAGS", "CPATH", "CPPFLAGS", "CXXFLAGS", "LDFLAGS", "LD_LIBRARY_PATH", "LIBRARY_PATH"),
    *("CMAKE_ARGS", "CMAKE_GENERATOR", "CMAKE_TOOLCHAIN_FILE", "CONDA_BUILD_SYSROOT", "CUDA_PATH"),
)


def run(command: list[str | Path], environment: dict[str, str], failure: str) -> None:
    if subprocess.run(command, cwd=ROOT, env=environment).returncode != 0:
        sys.exit(failure)


def set_up_toolchain() -> tuple[Path, dict[str, str]]:
    """Returns the toolchain's Python, and the environment to run it in."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("Cairn runs only on Linux (x86-64).")
    toolchain = ROOT / (os.environ.get("WHEEL_TOOLCHAIN") or ".toolchain-wheel")
    environment = {name: value for name, value in os.environ.items() if name not in FOREIGN_SETTINGS}
    environment["PYTHONNOUSERSITE"] = "1"
    run(
        [ROOT / "packaging/bootstrap.sh", toolchain, "packaging/environment-wheel.yml"],
        environment,
        "Cairn is built with a compiler and libraries from conda-forge, which could not be installed. Put micromamba, "
        "mamba or conda in PATH, or install a wheel that `make wheel` has built on another machine.",
    )
    programs = toolchain / "bin"
    environment |= {
        "PATH": f"{programs}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "AUDITWHEEL_LD_LIBRARY_PATH": str(toolchain / "lib"),
        "CC": str(programs / "gcc"),
        "CXX": str(programs / "g++"),
        "CMAKE_C_COMPILER_LAUNCHER": str(programs / "ccache"),
        "CMAKE_CXX_COMPILER_LAUNCHER": str(programs / "ccache"),
        "CCACHE_BASEDIR": str(ROOT),
        "CMAKE_PREFIX_PATH": str(toolchain),
        "CUDAToolkit_ROOT": str(toolchain),
    }
    # CMake's cache would hold what it found in an earlier toolchain.
    record = toolchain / "cairn-environment.yml"
    built_with, identity = BUILD_FOLDER / "toolchain.txt", f"{toolchain} {record.stat().st_mtime_ns}"
    if not built_with.exists() or built_with.read_text() != identity:
        shutil.rmtree(BUILD_FOLDER, ignore_errors=True)
        BUILD_FOLDER.mkdir(parents=True)
        built_with.write_text(identity)
    return programs / "python", environment


def run_scikit_build(hook: str, folder: Path, python: Path, environment: dict[str, str]) -> Path:
    """Returns the file that the hook has made in an empty folder."""
    code = f"import sys, scikit_build_core.build as backend; backend.{hook}(sys.argv[1])"
    run([python, "-I", "-c", code, folder], environment, "Cairn could not be built.")
    (made,) = folder.iterdir()
    return made


def deliver(file: Path, folder: str) -> str:
    os.makedirs(folder, exist_ok=True)
    shutil.copyfile(file, Path(folder, file.name))
    return file.name


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    python, environment = set_up_toolchain()
    with tempfile.TemporaryDirectory() as built, tempfile.TemporaryDirectory() as repaired:
        wheel = run_scikit_build("build_wheel", Path(built), python, environment)
        run(
            [python, "-I", "-m", "auditwheel", "repair", "--only-plat", "--plat", PLATFORM, "-w", repaired, wheel],
            environment,
            f"auditwheel could not make the wheel fit {PLATFORM}.",
        )
        (wheel,) = Path(repaired).iterdir()
        return deliver(wheel, wheel_directory)


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    with tempfile.TemporaryDirectory() as built:
        return deliver(run_scikit_build("build_sdist", Path(built), *set_up_toolchain()), sdist_directory)


if __name__ == "__main__":
    (destination,) = sys.argv[1:]
    print("The wheel is", Path(destination, build_wheel(destination)))
