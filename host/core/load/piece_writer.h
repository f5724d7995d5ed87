#pragma once

#include <algorithm>
#include <utility>

#include "base/copy.h"
#include "group/all_ranks.h"
#include "load/replicas.h"
#include "state/cast.h"
#include "state/pinned.h"

namespace cairn {

/// Fills tensors from pieces that come in any order. Floats are cast piece by piece. A tensor that needs a copy on the
/// host, for its strides or to become another integer type, has one only from its first piece to its last.
class PieceWriter {
 public:
  PieceWriter(const std::vector<LocalTensor>& tensors, const std::vector<Team>& teams) : targets_(tensors.size()) {
    for (const Team& team : teams) {
      for (const Team::Read& read : team.reads()) add(read, tensors[read.local]);
      pinned_size_ = std::max(pinned_size_, kPinnedParts * team.part_size());
    }
    if (!devices_.empty()) pinned_.reserve(pinned_size_, devices_);
  }

  PieceWriter(const PieceWriter&) = delete;
  PieceWriter& operator=(const PieceWriter&) = delete;

  /// After a failure, copies from the pinned memory may still be running.
  ~PieceWriter() {
    for (const std::shared_ptr<Device>& device : devices_) failure_of([&] { device->wait(); });
  }

  /// Where the piece belongs, if that is the tensor's own memory on the host, and otherwise null. Any thread may ask.
  std::byte* place_of(const Team::Piece& piece) const {
    const Target& target = targets_[piece.read.local];
    return target.is_in_place ? target.address + piece.in_read : nullptr;
  }

  /// `bytes` may be place_of() the piece.
  void write(const Team::Piece& piece, const std::byte* bytes) {
    Target& target = targets_[piece.read.local];
    if (target.address == nullptr) target.address = target.memory->begin_write(target.dtype);
    const uint64_t stored_size = element_size(piece.read.dtype);
    const uint64_t count = piece.size / stored_size;
    std::byte* const place = target.address + (piece.in_read / stored_size * element_size(target.dtype));
    if (target.device != nullptr) {
      const std::span copy = pinned_room(count * element_size(target.dtype));
      cast(bytes, piece.read.dtype, copy.data(), target.dtype, count);
      return target.device->copy_from_host(place, copy);
    }
    if (target.dtype != piece.read.dtype) {
      cast(bytes, piece.read.dtype, place, target.dtype, count);
    } else if (place != bytes) {
      copy_out(place, bytes, piece.size);
    }
    target.missing -= piece.size;
    if (target.missing == 0) target.memory->end_write();
  }

  void finish() {
    wait_for_uploads();
    for (const Target& target : targets_) {
      if (target.device != nullptr) target.memory->end_write();
    }
  }

 private:
  /// A cast makes a piece four times as large at most.
  static constexpr uint64_t kPinnedParts = 4;

  struct Target {
    Memory* memory = nullptr;
    Dtype dtype{};             ///< of the elements at `address`
    Device* device = nullptr;  ///< that `address` is on
    bool is_in_place = false;
    std::byte* address = nullptr;
    uint64_t missing = 0;  ///< stored bytes, if it is on the host
  };

  void add(const Team::Read& read, const LocalTensor& tensor) {
    Memory& memory = *tensor.memory;
    const Dtype own = tensor.info.dtype;
    const Dtype dtype = memory.in_place() && can_cast(read.dtype, own) ? own : read.dtype;
    const std::shared_ptr<Device> device = dtype == own ? memory.device() : nullptr;
    if (device && std::ranges::count(devices_, device) == 0) devices_.push_back(device);
    const bool is_in_place = read.dtype == own && !device && memory.in_place();
    targets_[read.local] = {
        &memory, dtype, device.get(), is_in_place, is_in_place ? memory.begin_write(own) : nullptr, read.bytes()};
  }

  std::span<std::byte> pinned_room(uint64_t size) {
    if (pinned_used_ + size > pinned_size_) wait_for_uploads();
    return {pinned_.data() + std::exchange(pinned_used_, pinned_used_ + round_up(size, 64)), size};
  }

  void wait_for_uploads() {
    for (const std::shared_ptr<Device>& device : devices_) device->wait();
    pinned_used_ = 0;
  }

  std::vector<Target> targets_;  ///< by local tensor
  std::vector<std::shared_ptr<Device>> devices_;
  PinnedPages pinned_;
  uint64_t pinned_size_ = 0;
  uint64_t pinned_used_ = 0;
};

}  // namespace cairn
