#include "load/lineup.h"

#include <bit>

namespace cairn {

Lineup line_up(const RankList& replicas, size_t position, size_t most_members) {
  const size_t teams = (replicas.size() + most_members - 1) / most_members;
  const auto start_of = [&](size_t team) { return ((team * replicas.size()) + teams - 1) / teams; };
  const size_t own_team = position * teams / replicas.size();

  Lineup lineup{.self = position - start_of(own_team),
                .shares = replicas.size() / teams,
                .depth = static_cast<uint64_t>(std::bit_width(own_team + 1) - 1)};
  for (size_t i = start_of(own_team); i < start_of(own_team + 1); ++i) lineup.team.push_back(replicas[i]);
  if (lineup.self >= lineup.shares) return lineup;

  const auto with_same_share = [&](size_t team) { return static_cast<int>(replicas[start_of(team) + lineup.self]); };
  if (own_team > 0) lineup.feeder = with_same_share((own_team - 1) / 2);
  for (const size_t below : {(2 * own_team) + 1, (2 * own_team) + 2}) {
    if (below < teams) lineup.fed.push_back(with_same_share(below));
  }
  return lineup;
}

}  // namespace cairn
