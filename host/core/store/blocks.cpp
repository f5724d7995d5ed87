#include "store/blocks.h"

#include <algorithm>
#include <mutex>

#include "base/text.h"
#include "cairn/inner_path.hpp"

namespace cairn {
namespace {

class ChunkPool {
 public:
  ChunkPool() { spare_.reserve(kMostSpare); }

  std::unique_ptr<Pages> take() {
    const std::scoped_lock lock(mutex_);
    if (spare_.empty()) return std::make_unique<Pages>();
    std::unique_ptr<Pages> chunk = std::move(spare_.back());
    spare_.pop_back();
    return chunk;
  }

  void give_back(std::unique_ptr<Pages> chunk) {
    const std::scoped_lock lock(mutex_);
    if (spare_.size() < kMostSpare) spare_.push_back(std::move(chunk));
  }

 private:
  static constexpr size_t kMostSpare = kRemoteChunksInFlight + 4;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Pages>> spare_;
};

}  // namespace

bool is_inner_name(std::string_view name) { return is_utf8(name) && stays_inside(name); }

std::shared_ptr<Pages> borrow_chunk() {
  static auto* const pool = new ChunkPool;
  std::unique_ptr<Pages> chunk = pool->take();
  chunk->reserve(kChunkSize);
  return {chunk.release(), [](Pages* used) { pool->give_back(std::unique_ptr<Pages>(used)); }};
}

}  // namespace cairn
