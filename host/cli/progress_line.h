#pragma once

#include <cstdint>
#include <mutex>
#include <string>

namespace cairn::cli {

/// Shows how far a long command is, on stderr: one live line on a terminal, and else a line for each tenth.
class ProgressLine {
 public:
  ProgressLine(std::string activity, uint64_t total_bytes);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  /// Thread-safe.
  void add(uint64_t bytes);

 private:
  std::string activity_;
  uint64_t total_;
  bool live_;
  std::mutex mutex_;
  uint64_t done_ = 0;
  uint64_t percent_ = 0;
};

}  // namespace cairn::cli
