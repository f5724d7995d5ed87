import subprocess
from pathlib import Path

PROGRAM = """
#include <hwy/targets.h>
#include <cstdio>
int main() {
  const long long compiled = HWY_SSE2 | HWY_SSE4 | HWY_AVX2 | HWY_AVX3 | HWY_AVX3_DL;
  std::printf("%llx", hwy::SupportedTargets() & compiled);
}
"""


def test_the_wheel_finds_the_same_instruction_sets_as_highways_library(repository, toolchain):
    Path("main.cpp").write_text(PROGRAM)

    def targets_by(detection):
        subprocess.run([toolchain / "bin/g++", "main.cpp", detection, "-o", "main"], check=True)
        return subprocess.check_output(["./main"])

    assert targets_by(repository / "packaging/wheel/highway_targets.cpp") == targets_by("-lhwy")
