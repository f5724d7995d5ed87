// Lets ranks tell a slow save from a stuck one: a count that rises whenever this process gets work done.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

namespace cairn {

/// Saves to the hosts' own disks go on beside a durable one that is stuck, and must not hide that. So they count apart.
enum class Work : uint8_t { ordinary, local };

/// While one of these lives, its thread does that kind of work.
class WorkScope {
 public:
  explicit WorkScope(Work work) : before_(std::exchange(current_, work)) {}
  WorkScope(const WorkScope&) = delete;
  WorkScope& operator=(const WorkScope&) = delete;
  ~WorkScope() { current_ = before_; }

  static Work current() { return current_; }

 private:
  static inline thread_local Work current_ = Work::ordinary;
  Work before_;
};

/// Wraps a task for another thread, where it then counts as `work`.
template <typename Task>
auto counted_as(Work work, Task task) {
  return [work, task = std::move(task)]() mutable {
    const WorkScope scope(work);
    return task();
  };
}

inline std::atomic<uint64_t>& activity(Work work = WorkScope::current()) {
  static std::array<std::atomic<uint64_t>, 2> counts;
  return counts[static_cast<size_t>(work)];
}

/// What a wait for this thread's work watches. Training and a plugin's own threads count as ordinary, even where they
/// help a local save.
inline uint64_t activity_in_sight() {
  return activity(Work::ordinary) + (WorkScope::current() == Work::local ? activity(Work::local).load() : 0);
}

}  // namespace cairn
