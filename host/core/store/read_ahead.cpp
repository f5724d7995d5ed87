#include "store/read_ahead.h"

#include <algorithm>
#include <atomic>

#include "base/fail.h"

namespace cairn {
namespace {

/// Files that are read at the same time share the chunks in flight.
std::atomic<size_t>& files_being_read() {
  static std::atomic<size_t> count;
  return count;
}

}  // namespace

ReadAhead::ReadAhead(File& file, const Path& path, std::vector<Stretch> stretches, bool is_remote)
    : file_(file),
      path_(path),
      threads_(is_remote ? ThreadPool::network() : ThreadPool::io()),
      in_flight_(is_remote ? kRemoteChunksInFlight : kChunksInFlight),
      stretches_(std::move(stretches)),
      reads_(stretches_.size()) {
  ++files_being_read();
}

ReadAhead::~ReadAhead() {
  for (const Read& read : reads_) {
    if (read.done.valid()) read.done.wait();
  }
  --files_being_read();
}

std::shared_ptr<Pages> ReadAhead::take(size_t index) {
  if (stretches_.size() == 1) {
    std::shared_ptr<Pages> buffer = borrow_chunk();
    read(stretches_[0], *buffer);
    return buffer;
  }
  std::unique_lock lock(mutex_);
  const size_t end = std::min(stretches_.size(), index + 1 + (in_flight_ / files_being_read()));
  for (; started_ < end; ++started_) {
    Read& next = reads_[started_];
    next.buffer = borrow_chunk();
    next.done = threads_.submit([this, i = started_, &buffer = *next.buffer] { read(stretches_[i], buffer); });
  }
  lock.unlock();
  reads_[index].done.get();
  return std::move(reads_[index].buffer);
}

void ReadAhead::read(const Stretch& stretch, const Pages& buffer) const {
  const uint64_t size = stretch.end - stretch.begin;
  if (file_.read(stretch.begin, {buffer.data(), round_up(size, kDirectAlignment)}) < size)
    fail(Kind::io, "{} became shorter while it was being read", path_.string());
}

}  // namespace cairn
