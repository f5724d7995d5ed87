#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>

#include "loop/hooks.h"

namespace cairn::trainer {

/// A run's metrics.jsonl. Only `saves`, which comes last in a line, holds times. However often a run is interrupted,
/// all else ends up the same.
class MetricsFile {
 public:
  /// Moves the lines after `resumed_step`, and a torn last one, to metrics.dropped.jsonl.
  MetricsFile(const std::filesystem::path& run_dir, int64_t resumed_step);

  /// Once this returns, the line outlives the process.
  void append(const StepReport& report, bool with_samples);
  /// Adds a save to the last line that append() wrote, if there is one.
  void add(const SaveStats& saved);

 private:
  std::filesystem::path path_;
  std::ofstream out_;
  std::optional<size_t> saves_in_line_;
};

}  // namespace cairn::trainer
