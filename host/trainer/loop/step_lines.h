// Where a run's metrics.jsonl lies. Each line is a JSON object with a `step`.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "store/store.h"

namespace cairn::trainer {

inline constexpr const char* kMetricsName = "metrics.jsonl";
inline constexpr const char* kDroppedMetricsName = "metrics.dropped.jsonl";

/// Lines are given without their newline.
class StepLines {
 public:
  virtual ~StepLines() = default;

  virtual void append(const std::string& line) = 0;
  /// `old` is the line that was appended last, and `line` is longer.
  virtual void replace_last(const std::string& old, const std::string& line) = 0;
};

bool is_after(const std::string& line, int64_t step);

// These two move the lines after `resumed_step`, and a torn last one, to metrics.dropped.jsonl.

/// Each line outlives the process once it is appended.
std::unique_ptr<StepLines> lines_in_folder(const Path& run_dir, int64_t resumed_step);

/// See Checkpointer::keep_file.
using KeepFile = std::function<void(const std::string& name, std::function<std::string()> contents)>;
/// An object cannot be appended to. So the lines are held in memory, and `keep_file` stores them with each commit.
/// A local commit does not wait for that, so after a resume `from_hosts`, this warns if the last lines are missing.
std::unique_ptr<StepLines> lines_in_bucket(Store& store, const Path& run_dir, int64_t resumed_step, bool from_hosts,
                                           const KeepFile& keep_file);

}  // namespace cairn::trainer
