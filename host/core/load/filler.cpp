#include "load/filler.h"

#include <algorithm>
#include <utility>

#include "state/cast.h"

namespace cairn {
namespace {

/// A load can be cancelled only between batches. They are large, since the disk idles a little after each.
constexpr uint64_t kBatchBytes = uint64_t{2} << 30;
constexpr uint64_t kMostCopiedBytes = uint64_t{128} << 20;
constexpr uint64_t kHalfSize = uint64_t{64} << 20;

}  // namespace

void Filler::add(size_t stored, const Slice& slice, Dtype dtype, const LocalTensor& tensor) {
  Memory& memory = *tensor.memory;
  const bool same_dtype = dtype == tensor.info.dtype;
  if (same_dtype && memory.device()) return add_on_device(stored, slice, dtype, memory);
  requests_.push_back({stored, slice, memory.begin_write(dtype)});
  on_host_.push_back(&memory);
  const uint64_t bytes = slice.count() * element_size(dtype);
  bytes_ += bytes;
  if (!same_dtype || !memory.in_place()) copied_bytes_ += bytes;
  if (bytes_ >= kBatchBytes || copied_bytes_ >= kMostCopiedBytes) read_batch();
}

void Filler::add_on_device(size_t stored, Slice slice, Dtype dtype, Memory& memory) {
  const std::shared_ptr<Device> device = memory.device();
  if (std::ranges::count(devices_, device) == 0) {
    devices_.push_back(device);
    pinned_.reserve(2 * kHalfSize, devices_);
  }
  on_device_.push_back(&memory);
  std::byte* address = memory.begin_write(dtype);
  const uint64_t size = element_size(dtype);
  for (const int64_t end = slice.end; slice.begin < end; slice.begin = slice.end) {
    if (pinned_bytes_ == kHalfSize) read_batch();
    slice.end = std::min(end, slice.begin + static_cast<int64_t>((kHalfSize - pinned_bytes_) / size));
    const std::span room(pinned_.data() + (half_ * kHalfSize) + pinned_bytes_, slice.count() * size);
    requests_.push_back({stored, slice, room.data()});
    uploads_.push_back({device.get(), address, room});
    address += room.size();
    pinned_bytes_ += round_up(room.size(), 64);
  }
}

void Filler::read_batch() {
  before_batch_();
  reader_.read(std::exchange(requests_, {}));
  for (Memory* memory : std::exchange(on_host_, {})) memory->end_write();
  // The next batch is read into the half that the last one was uploaded from.
  wait_for_devices();
  for (const auto& [device, address, bytes] : std::exchange(uploads_, {})) device->copy_from_host(address, bytes);
  half_ = 1 - half_;
  bytes_ = copied_bytes_ = pinned_bytes_ = 0;
}

void Filler::wait_for_devices() const {
  for (const std::shared_ptr<Device>& device : devices_) device->wait();
}

void Filler::finish() {
  read_batch();
  wait_for_devices();
  for (Memory* memory : std::exchange(on_device_, {})) memory->end_write();
}

}  // namespace cairn
