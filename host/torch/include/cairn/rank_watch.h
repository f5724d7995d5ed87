// Turns "connection closed by peer" into the rank that is at fault.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "cairn/ranks.h"

namespace cairn {

/// Watches over one process group of all the ranks. When an operation fails, the ranks hold a roll call
/// through their store, and so learn who has died, failed or fallen behind. Until then nothing is sent.
///
/// A Checkpointer watches its own groups. Every rank makes its watches in the same order, and destroys a
/// watch before the group that it is for.
class RankWatch {
 public:
  /// `timeout` is the group's, in seconds.
  explicit RankWatch(const Ranks& ranks, double timeout = 600);
  RankWatch(const RankWatch&) = delete;
  RankWatch& operator=(const RankWatch&) = delete;
  ~RankWatch();

  /// Runs an operation that waits for other ranks, all of which run as many. If it throws, or one has
  /// before under any of this rank's watches, this calls `hang_up` and throws an Error that names the
  /// rank at fault. An Error of kind `usage` passes through.
  void run(const std::function<void()>& operation, const std::function<void()>& hang_up = [] {}) const;

  /// Tells the other ranks why this one is about to give up, for their errors to repeat.
  void report_failure(const std::string& cause) const;

 private:
  class Listener;
  friend class GlooGroup;

  enum class Involves : uint8_t { all_ranks, some_ranks };
  /// Ranks need not run as many of the operations that involve only some of them.
  void run_among(Involves involves, const std::function<void()>& operation, const std::function<void()>& hang_up) const;

  std::shared_ptr<Listener> listener_;  // none for a rank that is alone
  size_t group_ = 0;
  double timeout_;
};

}  // namespace cairn
