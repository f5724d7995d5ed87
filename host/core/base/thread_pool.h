#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace cairn {

class ThreadPool {
 public:
  /// Whether a thread that wakes may take the core of one that is running, such as training's.
  enum class Urgency : uint8_t { patient, urgent };

  explicit ThreadPool(size_t threads, Urgency urgency = Urgency::patient);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  /// Runs what is still queued first.
  ~ThreadPool();

  /// For copying, casting and encoding: a thread for each core that the process may use, up to 16.
  static ThreadPool& compute();
  /// For tasks that mostly wait for a disk.
  static ThreadPool& io();
  /// For tasks that mostly wait for a server.
  static ThreadPool& network();

  size_t size() const { return threads_.size(); }

  /// Tasks start in the order given.
  std::future<void> submit(std::function<void()> task);

  /// Runs task(i) for each i below `count`, and rethrows the first failure once none is running. The
  /// caller does its share, so this finishes even when called from a task or with every thread busy.
  void for_each(size_t count, const std::function<void(size_t)>& task);

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::packaged_task<void()>> queue_;
  bool closing_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace cairn
