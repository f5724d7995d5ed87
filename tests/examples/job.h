#pragma once

#include <deque>
#include <filesystem>

#include "end_to_end/process.h"

namespace cairn::test {

/// The ranks of one program, in the environment that torchrun would give them, but on loopback alone.
class Job {
 public:
  Job(int ranks, const Command& command, const std::filesystem::path& working_dir);

  Process& rank(int rank) { return ranks_.at(rank); }
  /// Sends SIGKILL to every rank.
  void kill();
  /// Rank 0's output, then the others'. Throws unless all ranks end with the same status.
  Outcome wait();

 private:
  std::deque<Process> ranks_;
};

}  // namespace cairn::test
