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
/// Sends outgoing[r] straight to each other rank r, and gives what each sent. Only the sizes go as letters. Collective.
std::vector<std::string> all_to_all(Group& group, std::vector<std::string> outgoing);

// The steps of a letter's way. It takes one hop for each bit that is set in the distance that it has to go.

/// Each hop begins with a transfer of this size, whatever it carries.
inline constexpr size_t kMailOpeningBytes = 1024;
/// Whether a letter for `destination` that is on this rank takes the hop of this length, which is a power of two.
bool takes_hop(const Group& group, int destination, int hop);
/// Sends `mail` to the rank that is `distance` ahead, and gives that of the one as far behind. It adds that rank's
/// flags to `flags`. Collective.
std::string pass_mail(Group& group, std::string mail, uint64_t& flags, int distance);

}  // namespace cairn
