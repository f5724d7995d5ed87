#pragma once

#include <functional>
#include <list>
#include <mutex>

#include "base/thread_pool.h"
#include "checkpoint/checkpoint.h"

namespace cairn {

/// Serves items from a checkpoint in bounded memory. It reads a window at a time, as if the items lay end
/// to end, so that many small ones cost no more than a large one. While they are taken in order, it reads the next
/// window on a thread of its own, so nothing else may use the checkpoint's reader as long as this lives.
class StoredItems final : public ItemSource {
 public:
  /// The items' tensors are indices into the checkpoint's catalog.
  StoredItems(Checkpoint& checkpoint, std::vector<Item> items);

  std::shared_ptr<const std::byte> acquire(size_t item, uint64_t offset, uint64_t count) override;
  /// Goes through all the bytes of an item, in order.
  void for_each_block(size_t item, const std::function<void(const std::byte* bytes, uint64_t count)>& visit);

 private:
  using Window = std::shared_ptr<const Pages>;

  struct SparePages;

  Window window(uint64_t index);
  Window take_window(uint64_t index);
  void read_ahead(uint64_t index);
  Window read_window(uint64_t index);

  Checkpoint& checkpoint_;
  std::vector<Item> items_;
  std::vector<uint64_t> starts_;  ///< of each item, in its stored dtype, and then the end
  std::mutex mutex_;
  std::list<std::pair<uint64_t, Window>> recent_;
  std::shared_ptr<SparePages> spare_;
  uint64_t next_ = 0;          ///< the window after the last that was taken
  std::future<void> reading_;  ///< valid if that one is being read ahead, into `ahead_`
  Window ahead_;
  std::optional<ThreadPool> thread_;  // last, since its task uses the rest
};

}  // namespace cairn
