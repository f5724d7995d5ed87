#include "shards/balance.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <queue>
#include <unordered_map>
#include <utility>

#include "cairn/plugin/catalog.hpp"

namespace cairn::plugin {
namespace {

class Loads {
 public:
  /// Gives the job to its least loaded candidate. In a tie, the lowest rank wins.
  uint32_t assign(const WriteJob& job) {
    Queue& queue = queue_of(job.candidates);
    // Entries go stale as their ranks get work, here or through another set. Loads only grow, so the
    // top is right as soon as it is up to date.
    while (queue.top().first != bytes_[queue.top().second]) {
      const uint32_t stale = queue.top().second;
      queue.pop();
      queue.emplace(bytes_[stale], stale);
    }
    const uint32_t rank = queue.top().second;
    bytes_[rank] += job.bytes;
    return rank;
  }

 private:
  using Load = std::pair<uint64_t, uint32_t>;  // bytes, rank
  using Queue = std::priority_queue<Load, std::vector<Load>, std::greater<>>;

  Queue& queue_of(const cairn_ranks& set) {
    Queue& queue = queues_[set.id];
    if (queue.empty()) {
      bytes_.resize(std::max<size_t>(bytes_.size(), members(set).back() + size_t{1}));
      for (const uint32_t rank : members(set)) queue.emplace(bytes_[rank], rank);
    }
    return queue;
  }

  std::vector<uint64_t> bytes_;  // by rank
  std::unordered_map<uint32_t, Queue> queues_;
};

}  // namespace

std::vector<uint32_t> balance(std::span<const WriteJob> jobs) {
  // A job with one candidate has no choice, so it goes first and the others make room for it.
  const auto urgency = [&](size_t job) { return jobs[job].candidates.count == 1 ? UINT64_MAX : jobs[job].bytes; };
  std::vector<size_t> order(jobs.size());
  std::iota(order.begin(), order.end(), size_t{0});
  std::ranges::sort(order, [&](size_t a, size_t b) { return std::pair(urgency(b), a) < std::pair(urgency(a), b); });

  Loads loads;
  std::vector<uint32_t> ranks(jobs.size(), 0);
  for (const size_t job : order) {
    if (jobs[job].candidates.count > 0) ranks[job] = loads.assign(jobs[job]);
  }
  return ranks;
}

}  // namespace cairn::plugin
