#include "checkpoint/stored_items.h"

#include <algorithm>
#include <utility>

#include "state/cast.h"

namespace cairn {
namespace {

constexpr uint64_t kWindowSize = uint64_t{16} << 20;
/// A plugin's threads ask a little out of order. The one that is read ahead counts.
constexpr size_t kWindowsKept = 3;

}  // namespace

/// Windows are used again, since fresh pages cost more than the copy into them.
struct StoredItems::SparePages : std::enable_shared_from_this<SparePages> {
  std::shared_ptr<Pages> borrow() {
    std::unique_ptr<Pages> pages = take();
    return {pages.release(), [self = shared_from_this()](Pages* used) {
              const std::scoped_lock lock(self->mutex);
              self->idle.reset(used);
            }};
  }

  std::unique_ptr<Pages> take() {
    const std::scoped_lock lock(mutex);
    return idle ? std::move(idle) : std::make_unique<Pages>();
  }

  std::mutex mutex;
  std::unique_ptr<Pages> idle;  ///< one is enough, since one is let go for each that is read
};

StoredItems::StoredItems(Checkpoint& checkpoint, std::vector<Item> items)
    : checkpoint_(checkpoint), items_(std::move(items)), starts_{0}, spare_(std::make_shared<SparePages>()) {
  for (const Item& item : items_) {
    const uint64_t bytes = item.slice.count() * element_size(checkpoint_.catalog()[item.tensor].dtype);
    starts_.push_back(starts_.back() + round_up(bytes, 64));
  }
}

std::shared_ptr<const std::byte> StoredItems::acquire(size_t item, uint64_t offset, uint64_t count) {
  const Dtype to = items_[item].dtype;
  const Dtype from = checkpoint_.catalog()[items_[item].tensor].dtype;
  const uint64_t begin = starts_[item] + (offset / element_size(to) * element_size(from));
  const uint64_t end = begin + (count / element_size(to) * element_size(from));
  if (from == to && begin / kWindowSize == (end - 1) / kWindowSize) {
    const Window bytes = window(begin / kWindowSize);
    return {bytes, bytes->data() + (begin % kWindowSize)};
  }
  const auto copy = std::make_shared<std::vector<std::byte>>(count);
  for (uint64_t at = begin; at < end;) {
    const uint64_t length = std::min(end - at, kWindowSize - (at % kWindowSize));
    cast(window(at / kWindowSize)->data() + (at % kWindowSize), from,
         copy->data() + ((at - begin) / element_size(from) * element_size(to)), to, length / element_size(from));
    at += length;
  }
  return {copy, copy->data()};
}

void StoredItems::for_each_block(size_t item, const std::function<void(const std::byte*, uint64_t)>& visit) {
  const uint64_t size = items_[item].bytes();
  for (uint64_t offset = 0; offset < size; offset += kBlockSize) {
    const uint64_t count = std::min(kBlockSize, size - offset);
    visit(acquire(item, offset, count).get(), count);
  }
}

StoredItems::Window StoredItems::window(uint64_t index) {
  const std::scoped_lock lock(mutex_);
  const auto find = [&](uint64_t wanted) {
    return std::ranges::find(recent_, wanted, &std::pair<uint64_t, Window>::first);
  };
  const auto found = find(index);
  if (found != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, found);
  } else {
    if (recent_.size() == kWindowsKept) recent_.pop_back();
    recent_.emplace_front(index, take_window(index));
    const bool is_in_order = std::exchange(next_, index + 1) == index;
    if (is_in_order && next_ * kWindowSize < starts_.back() && find(next_) == recent_.end()) read_ahead(next_);
  }
  return recent_.front().second;
}

StoredItems::Window StoredItems::take_window(uint64_t index) {
  if (std::future<void> reading = std::move(reading_); reading.valid()) {
    reading.wait();
    Window ahead = std::move(ahead_);
    // If another window is wanted, this one's error comes again when it is read in earnest.
    if (index == next_) {
      reading.get();
      return ahead;
    }
  }
  return read_window(index);
}

void StoredItems::read_ahead(uint64_t index) {
  if (recent_.size() == kWindowsKept) recent_.pop_back();
  if (!thread_) thread_.emplace(1);
  reading_ = thread_->submit([this, index] { ahead_ = read_window(index); });
}

StoredItems::Window StoredItems::read_window(uint64_t index) {
  const uint64_t begin = index * kWindowSize;
  const uint64_t end = std::min(begin + kWindowSize, starts_.back());
  const std::shared_ptr<Pages> bytes = spare_->borrow();
  bytes->reserve(end - begin);
  std::vector<Request> requests;
  for (size_t i = std::ranges::upper_bound(starts_, begin) - starts_.begin() - 1; starts_[i] < end; ++i) {
    const uint64_t size = element_size(checkpoint_.catalog()[items_[i].tensor].dtype);
    const uint64_t from = std::max(begin, starts_[i]);
    Slice slice = items_[i].slice;
    slice.end = std::min(slice.end, slice.begin + static_cast<int64_t>((end - starts_[i]) / size));
    slice.begin = std::min(slice.end, slice.begin + static_cast<int64_t>((from - starts_[i]) / size));
    requests.push_back({items_[i].tensor, std::move(slice), bytes->data() + (from - begin)});
  }
  checkpoint_.reader().read(std::move(requests));
  return bytes;
}

}  // namespace cairn
