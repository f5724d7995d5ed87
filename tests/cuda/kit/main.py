"""Runs Cairn's GPU checks and benchmarks within 8 minutes, and prints their results as Markdown.

What needs a GPU is skipped where there is none. Checkpoints go to the temporary folder (TMPDIR), which needs 5 GB.
Exits with 1 if a check fails or cannot use a GPU that nvidia-smi lists, and with 2 if the kit cannot run here.
"""

import argparse
import dataclasses
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import TextIO

import machine
from checks import stages
from runner import Result, Stage, run_stages
from tables import outcome_of, summary_of, table_of_checks, table_of_figures

SHOWN_LINES = 25  # of a failed check's output


def choose(every_stage: list[Stage], text: str) -> list[Stage]:
    """The checks whose titles have the text. A stage that is left empty passes its time on."""
    return [
        Stage(stage.seconds, [check for check in stage.checks if text.lower() in check.title.lower()])
        for stage in every_stage
    ]


def excerpt(output: str) -> list[str]:
    """GoogleTest's first complaint, or else the last lines."""
    lines = output.splitlines()
    first = next((index for index, line in enumerate(lines) if line.endswith(": Failure")), -SHOWN_LINES)
    return lines[first:][:SHOWN_LINES]


def tell_of(result: Result, log: TextIO) -> None:
    heading = f"{result.title}: {outcome_of(result)}"
    print(f"==== {heading}\n{result.output}", file=log, flush=True)
    shown = excerpt(result.output) if result.failure else []
    print(heading, *shown, sep="\n    ", file=sys.stderr, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser("run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", metavar="TEXT", help="run the checks whose titles have this text")
    parser.add_argument("--log", type=Path, metavar="FILE", help="keep all of their output here")
    arguments = parser.parse_args()
    kit = Path(__file__).resolve().parent.parent
    chosen = choose(stages(kit), arguments.only)
    if not any(stage.checks for stage in chosen):
        titles = (check.title for stage in stages(kit) for check in stage.checks)
        parser.error("\n  ".join([f"no check has '{arguments.only}' in its title. They are:", *titles]))
    try:
        environment = machine.environment_for(kit, machine.find_torch(kit))
        log_file = arguments.log or tempfile.mkstemp(prefix="cairn-kit-", suffix=".log")[1]
        log = Path(log_file).open("w", encoding="utf-8")  # noqa: SIM115
    except (machine.Unsuitable, OSError) as error:
        print(error, file=sys.stderr)
        return 2

    began = time.monotonic()
    gpus = machine.list_gpus()
    description = machine.describe(kit, gpus)
    print(f"{description}\nAll output of the checks goes to {log_file}", file=sys.stderr, flush=True)
    results = []
    with log:
        for ran in run_stages(chosen, environment):
            result = dataclasses.replace(ran, needs_cuda=bool(gpus))
            tell_of(result, log)
            results.append(result)
    summary = f"{summary_of(results)} It took {time.monotonic() - began:.0f} s."
    print("", description, table_of_checks(results), table_of_figures(results), summary, sep="\n\n")
    return 1 if any(result.failure for result in results) else 0


if __name__ == "__main__":
    # The checks are in process groups of their own, so they end only if this process lives to end them.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))
    sys.exit(main())
