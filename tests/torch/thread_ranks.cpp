#include "thread_ranks.h"

#include <future>
#include <map>
#include <torch/csrc/distributed/c10d/HashStore.hpp>

#include "distributed/gloo_group.h"

namespace cairn::test {

void on_threads(int world_size, const std::function<void(int)>& body) {
  std::vector<std::future<void>> ranks;
  ranks.reserve(world_size);
  for (int rank = 0; rank < world_size; ++rank) ranks.push_back(std::async(std::launch::async, body, rank));
  for (std::future<void>& rank : ranks) rank.get();
}

std::vector<RankGroups>& groups_of(int world_size) {
  constexpr double kTimeout = 60;
  static std::map<int, std::vector<RankGroups>> connected;
  std::vector<RankGroups>& groups = connected[world_size];
  if (!groups.empty()) return groups;
  groups.resize(world_size);
  const auto store = c10::make_intrusive<c10d::HashStore>();
  on_threads(world_size, [&](int rank) {
    const Ranks ranks{.store = store, .rank = rank, .world_size = world_size, .loopback = true};
    groups[rank] = {connect_group(ranks, "steps", kTimeout), connect_group(ranks, "commits", kTimeout)};
  });
  return groups;
}

}  // namespace cairn::test
