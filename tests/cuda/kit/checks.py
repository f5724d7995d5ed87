"""What the kit runs, and how long each part may take."""

import sys
from pathlib import Path

from runner import Check, Stage

MODES = ("sync", "async", "overlap")
TESTS = {
    "Saves and loads of GPU memory": "*/SavingTest.*",
    "A loop of one's own: moving between devices, and RNNs": "LibraryTest.*",
    **{f"Exact resume on the GPU, `{mode}`": f"*ResumeTest.*/cuda_{mode}" for mode in MODES},
    "Exact resume on CPUs, in every mode": "*ResumeTest.*/cpu_*",
    "NCCL on one rank": "NcclTest.*",
    "The trainer on one GPU": "*/GpuTrainingTest.*/OneGpu",
    "The trainer on one GPU, with ZeRO-3 and bf16": "*/GpuTrainingTest.*/OneGpuZero3Bf16",
    "The trainer on two GPUs, with DDP": "*/GpuTrainingTest.*/TwoGpusDdp",
    "The trainer on two GPUs, with ZeRO-1": "*/GpuTrainingTest.*/TwoGpusZero1Gathered",
    "The trainer on two GPUs, with ZeRO-3 and bf16": "*/GpuTrainingTest.*/TwoGpusZero3Bf16",
    "The trainer on CPUs": "*/GpuTrainingTest.*/Cpus",
}
PYTHON_GROUPS = {
    "resumes": "Python: exact resumes, with each kind of AdamW and with GradScaler",
    "copies": "Python: copies, streams and devices",
    "fsdp2": "Python: FSDP2 on one GPU",
    "exit": "Python: an exit with a save in flight",
}
SAVERS = ("Cairn, overlap", "Cairn, async", "DCP async", "DCP async, staged by a thread")


def stages(kit: Path) -> list[Stage]:
    """Their seconds add up to 445. A benchmark has a stage to itself, so that nothing disturbs it."""
    programs = kit / "tests/bin"

    def gpu_tests(title: str, pattern: str) -> Check:
        return Check(title, [programs / "cairn_gpu_test", f"--gtest_filter={pattern}"])

    def training_cost(saver: str) -> Check:
        return Check(f"Training time lost: {saver}", [sys.executable, "-B", kit / "python/training_cost.py", saver])

    def python_checks(group: str, title: str) -> Check:
        return Check(title, [sys.executable, "-B", kit / "python/python_checks.py", "--only", group])

    tests = [
        gpu_tests("The queue of copies, and any test not named below", "-" + ":".join(TESTS.values())),
        *(gpu_tests(title, pattern) for title, pattern in TESTS.items()),
        Check("The queue, saves and loads on a double of CUDA", [programs / "cairn_cuda_test"]),
        *(python_checks(group, title) for group, title in PYTHON_GROUPS.items()),
    ]
    return [
        Stage(175, tests),
        Stage(70, [Check("Copy rates", [programs / "cairn_copy_rate"])]),
        *(Stage(50, [training_cost(saver)]) for saver in SAVERS),
    ]
