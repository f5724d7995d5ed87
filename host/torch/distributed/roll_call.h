// How ranks find out, through their store, which of them is the reason that a run cannot go on.
//
// The first rank to lose contact, fail or leave makes the call. Every rank that is alive answers. The caller
// gives the verdict, and rank 0 stays until the others have read it, since the store may end with rank 0.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "cairn/ranks.h"

namespace cairn {

/// One rank's side of one roll call. Any of its calls may block for ever if the store does.
class RollCall {
 public:
  /// Seconds that each of its three rounds waits for a rank.
  static constexpr double kRoundSeconds = 2;
  /// A rank's position in a group rises by this with each operation of all ranks that it begins.
  static constexpr int64_t kPerOperation = 2;
  /// It is this much higher while the rank waits in a transfer with only some of them.
  static constexpr int64_t kInTransfer = 1;
  /// In place of a position, for a group that the rank has left.
  static constexpr int64_t kLeft = -1;
  static constexpr const char* kHasLeft = "has left the run";

  struct Verdict {
    std::string text;               ///< empty if no rank is to blame
    bool blames_departure = false;  ///< the ranks that it names have only left the run, and have not failed or hung
    bool is_failure = false;  ///< the roll was called because of a failure, and not because its caller was leaving
  };

  /// Makes connections of its own to the store, since a connection serves one call at a time.
  explicit RollCall(const Ranks& ranks);

  // Only the first call by any rank has an effect. These may be made while another thread attends.
  // `reason` completes "rank 3 ...", and is the verdict unless a rank is silent or has left the group.
  /// An empty reason means that the caller has timed out, and the ranks that are behind are then at fault.
  void call_about(size_t group, const std::string& reason) const;
  void call_to_leave(const std::string& reason) const;

  /// Waits for the call, however long that takes, and answers with the rank's position in the group.
  Verdict attend(const std::function<int64_t(size_t group)>& position_in) const;

 private:
  void await_call() const;
  Verdict judge(const std::string& reason) const;
  std::string name(const std::vector<int>& ranks) const;

  int rank_;
  int world_size_;
  c10::intrusive_ptr<c10d::Store> store_;  // kept, since it may be the server
  c10::intrusive_ptr<c10d::Store> calling_;
  c10::intrusive_ptr<c10d::Store> attending_;
};

}  // namespace cairn
