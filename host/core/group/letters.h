// Short messages to ranks that do not expect them.
#pragma once

#include "group/group.h"

namespace cairn {

struct Letter {
  int peer = 0;  ///< the rank that it goes to, or the one that it came from
  std::string text;
};

/// Gives the letters that were sent to this rank. Those from one sender keep their order. Letters are handed on from
/// rank to rank, so that each talks to only log2(ranks) others. On the way, `flags` gets every bit that any
/// rank has set in its own. Collective.
std::vector<Letter> deliver_letters(Group& group, std::vector<Letter> outgoing, uint64_t& flags);

}  // namespace cairn
