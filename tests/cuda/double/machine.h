// The state of the CUDA runtime's double: two GPUs, which runtime.cpp puts behind CUDA's own function names.
#pragma once

#include <cuda_runtime_api.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "cuda/double/schedule.h"

namespace cairn::test {

struct Machine {
  static constexpr int kGpus = 2;

  /// For a test to set, while no other thread is in the runtime or else through adjust().
  struct Faults {
    int64_t call = -1;  ///< the call that fails, counted down; it does nothing, and later ones work
    int64_t copy = -1;  ///< the copy of Cairn's that fails as it runs, counted down; as in CUDA, all fails after it
    bool copies_ignore_events = false;
    bool training_ignores_events = false;
    bool host_ignores_events = false;
    bool stall_background = false;  ///< threads other than the test's block when they wait
    size_t most_pinned = SIZE_MAX;  ///< no larger span can be pinned
  };
  struct Stream {
    size_t id;
    int device;
  };
  struct Event {
    int device;
    Schedule::Mark mark;
  };
  struct Pinned {
    size_t size;
    int copies = 0;  ///< in flight
  };

  /// Bytes of Cairn's copies.
  struct Traffic {
    size_t queued = 0;
    size_t most_queued = 0;
    size_t copied = 0;
  };

  /// The current test's machine.
  static std::unique_ptr<Machine>& current();

  Machine();
  void adjust(const std::function<void(Faults&)>& change);
  /// Waits for a state that other threads bring about.
  void wait_until(const std::function<bool()>& reached);
  /// Where device memory's contents are, or null. To touch the address itself is a segmentation fault.
  std::byte* backing(const void* address, size_t size);
  /// Null unless one pinned span holds it all.
  Pinned* pinned_at(const void* address, size_t size);
  bool is_pageable(const void* address, size_t size);

  std::mutex mutex;
  std::condition_variable changed;
  std::thread::id test_thread = std::this_thread::get_id();
  Faults faults;
  cudaError_t broken = cudaSuccess;
  Schedule schedule;
  std::vector<Stream> default_streams;
  std::map<cudaStream_t, Stream> streams;
  std::map<cudaEvent_t, Event> events;
  std::map<const std::byte*, std::vector<std::byte>> allocations;
  std::map<const std::byte*, Pinned> pinned;
  std::map<const std::byte*, size_t> pageable;  ///< the spans that it was asked to pin, and refused
  std::deque<char> handles;

  std::set<int> contexts;  ///< the devices that the process has touched
  size_t pin_calls = 0;
  Traffic to_host;
  std::vector<std::string> misuses;
};

inline Machine& machine() { return *Machine::current(); }

}  // namespace cairn::test
