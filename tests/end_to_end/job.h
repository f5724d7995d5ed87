#pragma once

#include <deque>
#include <filesystem>

#include "end_to_end/process.h"

namespace cairn::test {

/// A free loopback port for rank 0 to serve the store on, held so that no other test can take it first.
class StoreListener {
 public:
  StoreListener();
  StoreListener(const StoreListener&) = delete;
  StoreListener& operator=(const StoreListener&) = delete;
  ~StoreListener();

  /// For `env`, in programs that start while this lives.
  Command variables() const;

 private:
  int socket_;
  int port_ = 0;
};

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
