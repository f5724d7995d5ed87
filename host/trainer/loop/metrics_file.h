#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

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
  /// The save goes into the next line, or after end_lines() into the last one that append() wrote.
  void add(const SaveStats& saved);
  void end_lines();

 private:
  void open();
  void reopen_if_shared();

  std::filesystem::path path_;
  std::ofstream out_;
  std::vector<SaveStats> saves_;
  std::string last_line_;
  bool ended_ = false;
};

}  // namespace cairn::trainer
