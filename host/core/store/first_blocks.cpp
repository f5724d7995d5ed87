#include "store/first_blocks.h"

#include <algorithm>

#include "base/activity.h"
#include "base/thread_pool.h"
#include "store/blocks.h"

namespace cairn {

FirstBlocks::~FirstBlocks() {
  for (const std::future<void>& prefetch : prefetches_) prefetch.wait();
}

FirstBlocks::Reading FirstBlocks::reading_of(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [kept_name, reading] : kept_) {
    if (kept_name == name) return reading;
  }
  const auto read = [&bucket = bucket_, path = folder_ / name] {
    Block block{.bytes = std::string(kBlockSize, '\0')};
    if (const auto object = bucket.read(path, 0, std::as_writable_bytes(std::span(block.bytes)))) {
      block.object_size = object->size;
    }
    block.bytes.resize(std::min(kBlockSize, block.object_size.value_or(0)));
    ++activity();
    return std::make_shared<const Block>(std::move(block));
  };
  if (kept_.size() == kMostKept) kept_.pop_front();
  return kept_.emplace_back(name, std::async(std::launch::deferred, read)).second;
}

std::shared_ptr<const FirstBlocks::Block> FirstBlocks::get(const std::string& name) {
  try {
    return reading_of(name).get();
  } catch (...) {
    forget(name);
    throw;
  }
}

void FirstBlocks::prefetch(const std::string& name) {
  std::future<void> done = ThreadPool::network().submit([reading = reading_of(name)] { reading.wait(); });
  const std::scoped_lock lock(mutex_);
  prefetches_.push_back(std::move(done));
}

void FirstBlocks::forget(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(kept_, [&](const auto& kept) { return kept.first == name; });
}

}  // namespace cairn
