#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "end_to_end/process.h"
#include "support/files.h"

namespace cairn::test {

/// Config overrides, each "KEY=VALUE".
using Settings = std::vector<std::string>;
Settings operator+(Settings first, const Settings& second);

/// One `cairn train` of the fixture's run.toml.
struct Training {
  std::string dir = "run";
  int ranks = 1;  ///< a single one runs without the launcher
  Settings settings;
  std::optional<int64_t> stop_after;

  Command command() const;
};

/// A folder with a corpus and a run.toml in it, where the real program runs.
///
/// The run is tiny but awkward. It has dropout and accumulation. Neither its batch of 7 nor its blocks
/// divide evenly among 3 ranks, and an epoch is 4 steps of which the last has only 3 samples. It ends
/// after step 10, and saves every 4 steps to the stream "state".
class TrainingTest : public testing::Test {
 protected:
  TrainingTest();

  Process start(const Training& training) const { return Process(training.command(), folder_.path()); }
  Outcome train(const Training& training) const { return start(training).wait(); }
  Outcome cairn(const Command& arguments) const { return run(cairn_command(arguments), folder_.path()); }

  /// metrics.jsonl without the timings of saves, which differ from run to run.
  std::string metrics(const std::string& dir) const;
  /// One number from each line of metrics.jsonl that has it.
  std::vector<double> column(const std::string& dir, const std::string& key) const;
  /// All that a run has trained on, in order.
  std::vector<int64_t> samples(const std::string& dir) const;
  /// The checkpoints in a stream's folder, sorted by name.
  std::vector<std::string> checkpoints(const std::string& stream_dir) const;

  TemporaryFolder folder_;
};

MATCHER_P(ExitsWith, status, "") { return arg.status == status; }
inline auto Succeeds() { return ExitsWith(0); }
MATCHER_P(Logs, text, "") { return arg.err.find(text) != std::string::npos; }
MATCHER_P(Prints, text, "") { return arg.out.find(text) != std::string::npos; }

}  // namespace cairn::test
