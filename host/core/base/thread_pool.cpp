#include "base/thread_pool.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "base/activity.h"

namespace cairn {
namespace {

size_t usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return std::thread::hardware_concurrency();
  return CPU_COUNT(&cores);
}

/// Both scheduling policies give the thread its fair share of time. If the user has chosen another policy, it stays.
/// It does no harm if the kernel refuses the change.
void schedule_this_thread(ThreadPool::Urgency urgency) {
  const int inherited = sched_getscheduler(0);
  if (inherited != SCHED_OTHER && inherited != SCHED_BATCH) return;
  const sched_param no_priority{};
  sched_setscheduler(0, urgency == ThreadPool::Urgency::urgent ? SCHED_OTHER : SCHED_BATCH, &no_priority);
}

/// What the threads of one for_each share. It outlives the call, since a pool thread may start after the work is done.
class Loop {
 public:
  Loop(size_t count, const std::function<void(size_t)>& task) : count_(count), task_(task) {}

  void help() {
    std::unique_lock lock(mutex_);
    while (next_ < count_) {
      const size_t index = next_++;
      ++running_;
      lock.unlock();
      std::exception_ptr failure;
      try {
        task_(index);
      } catch (...) {
        failure = std::current_exception();
      }
      lock.lock();
      --running_;
      if (failure && !failure_) {
        failure_ = failure;
        next_ = count_;
      }
    }
    idle_.notify_all();
  }

  void wait() {
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [this] { return running_ == 0; });
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  size_t count_;
  const std::function<void(size_t)>& task_;
  std::mutex mutex_;
  std::condition_variable idle_;
  size_t next_ = 0;
  size_t running_ = 0;
  std::exception_ptr failure_;
};

/// A pool that is made when it is first needed, and made again in a forked child, which has none of its threads. It is
/// never destroyed, since a Checkpointer with static lifetime needs it during exit.
class SharedPool {
 public:
  ThreadPool& get(ThreadPool* (*make)()) {
    Made* known = made_;
    if (known != nullptr && known->process == getpid()) return *known->pool;
    // A mutex would stay locked in a child that was forked while another thread held it.
    auto fresh = std::make_unique<Made>(Made{getpid(), std::unique_ptr<ThreadPool>(make())});
    return *(made_.compare_exchange_strong(known, fresh.get()) ? fresh.release() : known)->pool;
  }

 private:
  struct Made {
    pid_t process;
    std::unique_ptr<ThreadPool> pool;
  };

  std::atomic<Made*> made_ = nullptr;
};

}  // namespace

ThreadPool::ThreadPool(size_t threads, Urgency urgency) {
  for (size_t i = 0; i < threads; ++i) {
    threads_.emplace_back([this, urgency] {
      schedule_this_thread(urgency);
      work();
    });
  }
}

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

ThreadPool& ThreadPool::compute() {
  static SharedPool pool;
  return pool.get([] { return new ThreadPool(std::clamp<size_t>(usable_cores(), 1, 16)); });
}

ThreadPool& ThreadPool::io() {
  static SharedPool pool;
  return pool.get([] { return new ThreadPool(std::clamp<size_t>(usable_cores(), 4, 8), Urgency::urgent); });
}

ThreadPool& ThreadPool::network() {
  static SharedPool pool;
  return pool.get([] { return new ThreadPool(16, Urgency::urgent); });
}

std::future<void> ThreadPool::submit(std::function<void()> task) {
  // The future shares the packaged task, so what the task holds must be let go when it has run.
  std::packaged_task<void()> packaged(
      counted_as(WorkScope::current(), [task = std::move(task)]() mutable { std::exchange(task, nullptr)(); }));
  std::future<void> done = packaged.get_future();
  {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(packaged));
  }
  wake_.notify_one();
  return done;
}

void ThreadPool::for_each(size_t count, const std::function<void(size_t)>& task) {
  const auto loop = std::make_shared<Loop>(count, task);
  for (size_t i = 1; i < std::min(count, size()); ++i) submit([loop] { loop->help(); });
  loop->help();
  loop->wait();
}

void ThreadPool::work() {
  while (true) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [this] { return closing_ || !queue_.empty(); });
    if (queue_.empty()) return;
    std::packaged_task<void()> task = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    task();
  }
}

}  // namespace cairn
