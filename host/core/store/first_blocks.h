#pragma once

#include <deque>
#include <future>
#include <mutex>

#include "store/bucket.h"

namespace cairn {

/// The first block of the last few objects of a folder that were asked for. Readers go through headers and indexes in
/// small steps, each of which would otherwise wait for a request of its own. Thread-safe.
class FirstBlocks {
 public:
  static constexpr size_t kMostKept = 16;

  struct Block {
    std::optional<uint64_t> object_size;  ///< nothing if there is no such object
    std::string bytes;
  };

  FirstBlocks(Bucket& bucket, Path folder) : bucket_(bucket), folder_(std::move(folder)) {}
  FirstBlocks(const FirstBlocks&) = delete;
  FirstBlocks& operator=(const FirstBlocks&) = delete;
  ~FirstBlocks();

  std::shared_ptr<const Block> get(const std::string& name);
  /// Starts to read it in the background.
  void prefetch(const std::string& name);
  /// So that the next get() reads it again.
  void forget(const std::string& name);

 private:
  using Reading = std::shared_future<std::shared_ptr<const Block>>;

  /// Whichever thread first waits for it does the reading.
  Reading reading_of(const std::string& name);

  Bucket& bucket_;
  Path folder_;
  std::mutex mutex_;
  std::deque<std::pair<std::string, Reading>> kept_;  ///< oldest first
  std::vector<std::future<void>> prefetches_;
};

}  // namespace cairn
