"""The kit's runner, on small programs that stand in for the checks."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from checks import stages
from runner import Check, Stage, run_stages
from tables import outcome_of, summary_of, table_of_figures

HERE = Path(__file__).parent
PASSES = "echo '[       OK ] A.B (0 ms)'"
SKIPS = r"printf 'a.cpp:1: Skipped\nthere is no GPU\n\n'"


def script(text):
    return Check(text, ["sh", "-c", text])


def run(*checks):
    return list(run_stages([Stage(60, checks)], os.environ))


def test_a_check_that_fails_crashes_or_cannot_start_does_not_stop_the_others():
    broken = [script(f"{PASSES}; exit 3"), script("kill -SEGV $$"), Check("absent", ["/absent"]), script("true")]
    results = list(run_stages([Stage(60, [*broken, script(PASSES)]), Stage(60, [script(PASSES)])], os.environ))
    assert [outcome_of(result) for result in results] == [
        "**FAILED**: exit status 3",
        "**FAILED**: crashed (Segmentation fault)",
        "**FAILED**: exit status 127",
        "**FAILED**: checked nothing",
        "1 passed",
        "1 passed",
    ]


def test_a_check_that_hangs_is_ended_with_its_children_and_the_next_stage_keeps_its_time(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    # The first stage has no time at all, and is given up only after its child has opened the pipe.
    hangs = script(f"(echo started; exec sleep 600) >'{pipe}' & wait")
    results = run_stages([Stage(0, [hangs]), Stage(60, [script(PASSES)])], os.environ)
    assert next(results).failure == "ran out of time"
    with pipe.open() as child:
        assert child.readline() == "started\n"
        assert next(results).failure is None
        assert child.read() == ""


def test_a_check_leaves_no_files_behind():
    (result,) = run(script('mktemp; echo "SKIPPED: only a test"'))
    assert not Path(result.output.splitlines()[0]).parent.exists()


def test_what_was_skipped_is_named_and_not_counted_as_passed():
    results = run(script(f"{PASSES}; {SKIPS}; {SKIPS}"), script("echo 'SKIPPED: too few GPUs'"), script(PASSES))
    assert [outcome_of(result) for result in results[:2]] == [
        "1 passed; 2 skipped: there is no GPU",
        "1 skipped: too few GPUs",
    ]
    assert summary_of(results) == "Checks: 1 passed, 2 skipped in whole or in part, 0 failed."


def test_figures_are_medians_with_ranges_and_those_of_a_failed_check_say_so():
    results = run(
        script("echo 'measured: Lost (tiny): a save (ms): 9 -1.5'; echo 'measured: Lost (tiny): a save (ms): 2'"),
        script("echo 'measured: Rate (GB/s): 4'; exit 1"),
    )
    assert table_of_figures(results).splitlines()[2:] == [
        "| Lost (tiny): a save | 2.00 ms | -1.50 to 9.00 | 3 |",
        "| Rate (its check failed) | 4.00 GB/s | 4.00 to 4.00 | 1 |",
    ]


def test_even_if_every_check_hangs_the_kit_ends_within_eight_minutes():
    # Asking nvidia-smi may take 10 s, and each check that cannot be killed 1 s more than its stage has.
    every = stages(HERE)
    assert 10 + sum(stage.seconds + len(stage.checks) for stage in every) < 8 * 60


class Kit:
    """The real command in a folder with a space in its name, with stand-ins for the programs and for PyTorch."""

    def __init__(self, folder):
        self.folder = folder / "a kit"
        self.site = folder / "site"
        shutil.copytree(HERE, self.folder / "python")
        shutil.move(self.folder / "python/run", self.folder)
        (self.folder / "tests/bin").mkdir(parents=True)
        self.needs(glibc="2.17")
        self.install_torch("2.11.0+cu130")
        self.list_gpus("")

    def list_gpus(self, text):
        program = self.site / "nvidia-smi"
        program.write_text(f"#!/bin/sh\nprintf '{text}'\n")
        program.chmod(0o755)

    def needs(self, glibc):
        needs = {"cairn": "1.0.0", "torch": "2.11.0+cu130", "glibc": glibc, "processor": platform.machine()}
        (self.folder / "python/needs.json").write_text(json.dumps(needs))

    def install_torch(self, version):
        (self.site / "torch").mkdir(parents=True, exist_ok=True)
        (self.site / "torch/__init__.py").touch()
        (self.site / "torch/version.py").write_text(f"__version__ = '{version}'")

    def run_nccl_check(self, text):
        program = self.folder / "tests/bin/cairn_gpu_test"
        program.write_text(f"#!/bin/sh\n{text}\n")
        program.chmod(0o755)
        variables = {"PYTHON": sys.executable, "PYTHONPATH": str(self.site), "WORLD_SIZE": "8"}
        variables["PATH"] = f"{self.site}:{os.environ['PATH']}"
        command = [self.folder / "run", "--only", "nccl", "--log", self.folder / "log"]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.fixture
def kit(tmp_path):
    return Kit(tmp_path)


def test_a_check_finds_the_kits_libraries_and_pytorchs_and_is_no_rank_of_the_callers_job(kit):
    done = kit.run_nccl_check(f'echo "[$WORLD_SIZE] $LD_LIBRARY_PATH"; {PASSES}')
    assert done.returncode == 0
    assert "| NCCL on one rank | 1 passed |" in done.stdout
    assert f"[] {kit.folder}/lib:{kit.site}/torch/lib:" in (kit.folder / "log").read_text()


@pytest.mark.parametrize("text", ["seq 99; echo the cause", "seq 99; echo a.cpp:1: Failure; echo the cause; seq 99"])
def test_a_failure_is_shown_and_sets_the_exit_status(kit, text):
    done = kit.run_nccl_check(f"{text}; exit 1")
    assert done.returncode == 1
    assert "the cause" in done.stderr
    assert "| NCCL on one rank | **FAILED**: exit status 1 |" in done.stdout


@pytest.mark.parametrize("source", ["../hardware/presence.h", "training_cost.py", "python_checks.py"])
def test_a_skip_for_want_of_a_gpu_fails_where_nvidia_smi_lists_one(kit, source):
    reason = re.search(r'(?:kNoGpu = "|"SKIPPED: )([^"]+)', (HERE / source).read_text())[1]
    skips = f"echo 'SKIPPED: {reason}'"
    assert kit.run_nccl_check(skips).returncode == 0
    kit.list_gpus("A GPU, 535.1")
    done = kit.run_nccl_check(skips)
    assert done.returncode == 1
    assert "**FAILED**: nvidia-smi lists a GPU, but CUDA did not start" in done.stdout
    assert kit.run_nccl_check("echo 'SKIPPED: this needs 2 GPUs'").returncode == 0


def test_another_pytorch_is_refused_until_the_right_one_is_installed(kit):
    kit.install_torch("2.11.0+cpu")
    done = kit.run_nccl_check(PASSES)
    assert done.returncode == 2
    assert "has 2.11.0+cpu" in done.stderr
    assert "pip install torch==2.11.0`" in done.stderr
    kit.install_torch("2.11.0+cu130")
    assert kit.run_nccl_check(PASSES).returncode == 0


def test_an_older_glibc_is_refused(kit):
    kit.needs(glibc="2.100")
    done = kit.run_nccl_check(PASSES)
    assert done.returncode == 2
    assert "glibc 2.100 or later" in done.stderr
