#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <deque>
#include <mutex>
#include <span>

#include "cairn/plugin.h"
#include "store/blocks.h"

namespace cairn {

/// The last few blocks of a folder that a read ended in, and used only a part of. The next read of that file tends to
/// want the rest: the tensors after a header, or the next batch. Thread-safe.
class KeptBlocks {
 public:
  /// `used` of its bytes have been asked for already.
  void keep(const std::string& name, uint64_t offset, std::span<const std::byte> bytes, uint64_t used) {
    if (used >= bytes.size()) return;
    auto block = std::make_shared<Block>(name, offset, std::vector(bytes.begin(), bytes.end()), used);
    const std::scoped_lock lock(mutex_);
    if (blocks_.size() == kMostKept) blocks_.pop_front();
    blocks_.push_back(std::move(block));
  }

  /// Fills the pieces that it can, and takes them off the list. None may cross from one block into the next. A piece
  /// with no destination stays, since it asks whether the storage still has the bytes.
  void serve(const std::string& name, std::vector<cairn_range>& pieces) {
    for (const std::shared_ptr<Block>& block : blocks_of(name)) {
      std::erase_if(pieces, [&](const cairn_range& piece) { return block->serve(piece); });
    }
    const std::scoped_lock lock(mutex_);
    std::erase_if(blocks_, [](const std::shared_ptr<Block>& block) { return block->used >= block->bytes.size(); });
  }

 private:
  static constexpr size_t kMostKept = 32;

  struct Block {
    std::string name;
    uint64_t offset;
    std::vector<std::byte> bytes;
    std::atomic<uint64_t> used;

    bool serve(const cairn_range& piece) {
      const bool is_inside = piece.offset >= offset && piece.offset + piece.count <= offset + bytes.size();
      if (!is_inside || piece.destination == nullptr) return false;
      std::memcpy(piece.destination, &bytes[piece.offset - offset], piece.count);
      used += piece.count;
      return true;
    }
  };

  std::vector<std::shared_ptr<Block>> blocks_of(const std::string& name) {
    std::vector<std::shared_ptr<Block>> found;
    const std::scoped_lock lock(mutex_);
    std::ranges::copy_if(blocks_, std::back_inserter(found), [&](const auto& block) { return block->name == name; });
    return found;
  }

  std::mutex mutex_;
  std::deque<std::shared_ptr<Block>> blocks_;  ///< oldest first
};

}  // namespace cairn
