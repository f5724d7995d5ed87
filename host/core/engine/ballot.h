#pragma once

#include <vector>

#include "group/group.h"

namespace cairn {

/// What the ranks must agree on before they act: one small sum for each call to the Checkpointer.
struct Ballot {
  enum class Call : uint8_t { end_step, save, finish };

  Call call = Call::end_step;
  // Any rank can raise these.
  bool failed = false;
  bool stop = false;
  bool finished = false;
  int signal = 0;
  // Rank 0 alone decides these, so that clocks and episodes need not agree.
  bool ends_epoch = false;
  bool ends_episode = false;
  std::vector<bool> due;  ///< for each stream
};

/// Gives every rank the same outcome. Throws if the ranks are in different calls.
Ballot vote(Group& group, const Ballot& mine);

}  // namespace cairn
