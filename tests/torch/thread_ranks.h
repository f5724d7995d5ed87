// Ranks as threads of the test, joined by real Gloo groups.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "group/group.h"

namespace cairn::test {

struct RankGroups {
  std::unique_ptr<Group> steps;
  std::unique_ptr<Group> commits;
};

/// Runs body(rank) on a thread for each rank, and rethrows the first exception.
void on_threads(int world_size, const std::function<void(int)>& body);

/// Groups that last as long as the test program, so that many trials can share them.
std::vector<RankGroups>& groups_of(int world_size);

}  // namespace cairn::test
