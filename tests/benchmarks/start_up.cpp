// How long the commands that train nothing take from start to exit, beside a small Unix tool.
#include <fmt/format.h>

#include <algorithm>

#include "benchmarks/benchmarks.h"
#include "benchmarks/program.h"
#include "support/files.h"

namespace cairn {

void measure_start_up() {
  constexpr int kRepeats = 201;
  const test::TemporaryFolder folder;
  const std::string run = folder / "run";
  const std::string configs = CAIRN_SOURCE_DIR "/configs";
  run_measured({"/usr/bin/env", "CAIRN_LOG=error", kCairnProgram, "train", configs + "/demo.toml", "--stop-after=1",
                "--set=data.path=" + configs + "/corpus.txt", "--set=run.dir=" + run});

  struct Case {
    std::string name;
    std::vector<std::string> words;
    std::vector<double> milliseconds;
  };
  std::vector<Case> cases{{"/bin/ls", {"/bin/ls", run}},
                          {"cairn --version", {kCairnProgram, "--version"}},
                          {"cairn ls", {kCairnProgram, "ls", run}},
                          {"cairn inspect", {kCairnProgram, "inspect", run + "/recovery"}}};
  // The commands take turns, so that a busy moment slows them all alike.
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    for (Case& each : cases) each.milliseconds.push_back(1e3 * run_measured(each.words).seconds);
  }
  for (auto& [name, words, times] : cases) {
    std::ranges::sort(times);
    fmt::print("{:16} median {:.1f} ms ({:.1f} to {:.1f}, {} runs)\n", name, times[kRepeats / 2], times.front(),
               times.back(), kRepeats);
  }
}

}  // namespace cairn
