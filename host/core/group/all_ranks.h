// Work that may fail on some ranks, made to fail on all of them with the same error.
#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "cairn/error.h"
#include "group/group.h"

namespace cairn {

/// What `work` throws, if anything, as an Error.
std::optional<Error> failure_of(const std::function<void()>& work);

/// For work that is brief. It must make no calls on the group.
void run_briefly_on_all_ranks(Group& group, const std::function<void()>& work);

/// Becomes true once the work has failed on another rank. This rank may then stop early.
using Cancelled = std::atomic<bool>;

/// Calls on the group that some work needs. All ranks make a few of them before each heartbeat, and those must not wait
/// for the work. Gives whether this rank has more to make.
using Exchanges = std::function<bool()>;

/// For work that may take any time. The ranks stay in touch meanwhile, and give up only when none of
/// the unfinished ones has shown activity() for `timeout` seconds. A rank whose work does not return even
/// then ends its process.
void run_on_all_ranks(Group& group, double timeout, const std::function<void(const Cancelled&)>& work,
                      const Exchanges& exchanges = {});

/// Like run_on_all_ranks, for a wait that shows no activity() and has no time limit.
void wait_on_all_ranks(Group& group, double timeout, const std::function<void(const Cancelled&)>& wait);

/// Like run_on_all_ranks, for work that only rank 0 does.
void run_on_rank_zero(Group& group, double timeout, const std::function<void()>& work);

}  // namespace cairn
