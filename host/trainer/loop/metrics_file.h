#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>

#include "loop/hooks.h"

namespace cairn::trainer {

/// A run's metrics.jsonl. It holds no times, so however often a run is interrupted, the file ends up the
/// same.
class MetricsFile {
 public:
  /// Moves the lines after `resumed_step`, and a torn last one, to metrics.dropped.jsonl.
  MetricsFile(const std::filesystem::path& run_dir, int64_t resumed_step);

  /// Once this returns, the line outlives the process.
  void append(const StepReport& report, bool with_samples);

 private:
  std::filesystem::path path_;
  std::ofstream out_;
};

}  // namespace cairn::trainer
