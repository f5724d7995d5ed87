#pragma once

#include <string>
#include <vector>

#include "loop/hooks.h"
#include "loop/step_lines.h"

namespace cairn::trainer {

/// A run's metrics.jsonl. Only `saves`, which comes last in a line, holds times. However often a run is interrupted,
/// all else ends up the same.
class MetricsFile {
 public:
  explicit MetricsFile(std::unique_ptr<StepLines> lines) : lines_(std::move(lines)) {}

  void append(const StepReport& report, bool with_samples);
  /// The save goes into the next line, or after end_lines() into the last one that append() wrote.
  void add(const SaveStats& saved);
  void end_lines();

 private:
  std::unique_ptr<StepLines> lines_;
  std::vector<SaveStats> saves_;
  std::string last_line_;
  bool ended_ = false;
};

}  // namespace cairn::trainer
