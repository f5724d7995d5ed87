#pragma once

#include <future>
#include <mutex>

#include "base/thread_pool.h"
#include "store/blocks.h"
#include "store/store.h"

namespace cairn {

/// Reads stretches of a file on other threads, some way ahead of the threads that use them. Those never keep
/// the disk waiting, as they would if each read a stretch and then worked on it.
class ReadAhead {
 public:
  /// At most kChunkSize bytes, from a multiple of kBlockSize.
  struct Stretch {
    uint64_t begin;
    uint64_t end;
  };

  /// The file and its path must outlive this.
  ReadAhead(File& file, const Path& path, std::vector<Stretch> stretches, bool is_remote);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ~ReadAhead();

  /// Each is taken once, and they are asked for in about their order. Thread-safe.
  std::shared_ptr<Pages> take(size_t index);

 private:
  struct Read {
    std::shared_ptr<Pages> buffer;
    std::future<void> done;
  };

  void read(const Stretch& stretch, const Pages& buffer) const;

  File& file_;
  const Path& path_;
  ThreadPool& threads_;
  size_t in_flight_;
  std::vector<Stretch> stretches_;
  std::vector<Read> reads_;
  std::mutex mutex_;
  size_t started_ = 0;
};

}  // namespace cairn
