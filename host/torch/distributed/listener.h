#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "cairn/error.h"
#include "cairn/rank_watch.h"
#include "distributed/roll_call.h"

namespace cairn {

/// The thread that answers the roll call for a rank, whatever its other threads are busy with. All of the
/// rank's watches share one. The rank leaves the run with it.
class RankWatch::Listener {
 public:
  static std::shared_ptr<Listener> of(const Ranks& ranks, double timeout);

  Listener(const Ranks& ranks, double timeout);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  size_t add_group();
  void advance(size_t group, int64_t distance);
  void leave_group(size_t group);

  /// Whether this rank has lost contact.
  bool is_lost() const { return lost_; }
  /// The error for this loss of contact and every later one. `symptom` is what the operation said.
  Error explain(size_t group, const std::string& symptom, bool has_waited);
  /// Tells the other ranks that this one is leaving. `reason` completes "rank 3 ...".
  void leave(const std::string& reason);

 private:
  /// The thread may be left behind in a call to the store, so it owns this too.
  struct Shared {
    std::mutex mutex;
    std::vector<int64_t> positions;  ///< in each group, as RollCall counts them
    std::promise<RollCall::Verdict> verdict;
    std::promise<void> noticed;  ///< one of the rank's own threads has come for the verdict
  };

  static void listen(const RollCall& roll_call, const std::shared_ptr<Shared>& shared, double timeout);
  bool has_verdict() const;
  /// Makes the call unless another rank has, and gives the verdict.
  const RollCall::Verdict& conclude(const std::function<void(const RollCall&)>& call);

  int rank_;
  RollCall roll_call_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  std::shared_future<RollCall::Verdict> verdict_ = shared_->verdict.get_future();
  std::thread thread_;
  std::atomic<bool> lost_ = false;

  std::mutex concluding_;
  std::optional<RollCall::Verdict> conclusion_;
  std::optional<Error> error_;
};

}  // namespace cairn
