"""Runs each check as a process of its own, so that one that fails, crashes or hangs leaves the others alone."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

# A check prints GoogleTest's usual lines, or "SKIPPED: REASON" and "measured: TITLE (UNIT): SAMPLE...".
PASSED = re.compile(r"^\[       OK \] ", re.MULTILINE)
SKIPPED = re.compile(r"(?:: Skipped\n|^SKIPPED: )(.+)", re.MULTILINE)
MEASURED = re.compile(r"^measured: (.+) \(([^()]+)\):((?: -?\d+\.?\d*)+)$", re.MULTILINE)
# What the C++ and the Python checks give as the reason when CUDA shows them no device.
NO_GPU = re.compile(r"has no NVIDIA GPU|finds no GPU")


@dataclass(frozen=True)
class Check:
    title: str
    command: Sequence[str | Path]


@dataclass(frozen=True)
class Stage:
    """Checks that run at the same time. They have `seconds`, and whatever the stages before them left unused."""

    seconds: float
    checks: Sequence[Check]


@dataclass(frozen=True)
class Result:
    title: str
    output: str
    status: int | None  # the exit status, or minus a signal's number, or None if the check ran out of time
    needs_cuda: bool = False  # the machine has a GPU, so finding none is no reason to skip

    @property
    def passed(self) -> int:
        return len(PASSED.findall(self.output))

    @property
    def skips(self) -> list[str]:
        """A reason for each part that was skipped."""
        return SKIPPED.findall(self.output)

    @property
    def figures(self) -> dict[tuple[str, str], list[float]]:
        """The samples, by title and unit."""
        figures: dict[tuple[str, str], list[float]] = {}
        for title, unit, samples in MEASURED.findall(self.output):
            figures.setdefault((title, unit), []).extend(map(float, samples.split()))
        return figures

    @property
    def failure(self) -> str | None:
        if self.status is None:
            return "ran out of time"
        if self.status < 0:
            return f"crashed ({signal.strsignal(-self.status)})"
        if self.status > 0:
            return f"exit status {self.status}"
        if self.needs_cuda and any(NO_GPU.search(reason) for reason in self.skips):
            return "nvidia-smi lists a GPU, but CUDA did not start (check the driver and CUDA_VISIBLE_DEVICES)"
        return None if self.passed or self.skips or self.figures else "checked nothing"


class Running:
    """A check in a folder and a process group of its own, both of which are gone after close()."""

    def __init__(self, check: Check, environment: Mapping[str, str]) -> None:
        self.title = check.title
        self.folder = tempfile.TemporaryDirectory(prefix="cairn-kit-", ignore_cleanup_errors=True)
        self.output = Path(self.folder.name, "output")
        with self.output.open("wb") as output:
            # Through a shell, a program that cannot be started is one more that fails and says why.
            self.process = subprocess.Popen(
                ["sh", "-c", 'exec "$@"', "sh", *check.command],
                cwd=self.folder.name,
                env={**environment, "TMPDIR": self.folder.name},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def result(self, deadline: float) -> Result:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(max(0, deadline - time.monotonic()))
        return Result(self.title, self.output.read_text(errors="replace"), self.process.returncode)

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        # A process that is stuck in the driver outlives even that signal.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        self.folder.cleanup()


def run_stages(stages: Sequence[Stage], environment: Mapping[str, str]) -> Iterator[Result]:
    deadline = time.monotonic()
    for stage in stages:
        deadline += stage.seconds
        with contextlib.ExitStack() as stack:
            started = [stack.enter_context(contextlib.closing(Running(check, environment))) for check in stage.checks]
            for running in started:
                yield running.result(deadline)
