// Ranks as threads that pass messages in memory, since Gloo comes only with LibTorch.
#pragma once

#include <functional>

#include "group/group.h"

namespace cairn::test {

/// Runs `body` on a thread for each rank, with that rank's two groups. Gives what each threw, or "".
/// A rank that waits for one that has left, or that waits for a minute, throws.
std::vector<std::string> run_ranks(int world_size, const std::function<void(Group& steps, Group& commits)>& body);
/// The same, with the third group that local streams need.
std::vector<std::string> run_ranks(int world_size,
                                   const std::function<void(Group& steps, Group& commits, Group& local)>& body);

}  // namespace cairn::test
