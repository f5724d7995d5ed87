// Who passes bytes to whom, among ranks that need the same ones.
#pragma once

#include <optional>

#include "state/catalog.h"

namespace cairn {

/// One rank's place among its replicas.
///
/// The members of a team all talk to each other, so many replicas form several teams. Only the first of those reads.
/// The teams form a binary tree, in which a member is fed its share by the one that has that share in the team above.
/// So however many they are, the bytes are read once, and a rank sends its share to its team and at most two others.
struct Lineup {
  RankList team;
  size_t self = 0;            ///< this rank's index in `team`
  size_t shares = 0;          ///< the same in every team; a member beyond these has none
  uint64_t depth = 0;         ///< how many teams are above this one
  std::optional<int> feeder;  ///< nothing in the first team, and for a member without a share
  std::vector<int> fed;
};

/// `position` is the rank's index in `replicas`. Teams are of about equal size, and of neighbouring ranks, which tend
/// to share a host.
Lineup line_up(const RankList& replicas, size_t position, size_t most_members);

}  // namespace cairn
