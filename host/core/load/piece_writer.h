#pragma once

#include <algorithm>
#include <cstring>

#include "base/copy.h"
#include "group/all_ranks.h"
#include "load/replicas.h"
#include "state/pinned.h"

namespace cairn {

/// Fills tensors from pieces that come in any order. A tensor that needs a copy on the host, for a cast or for its
/// strides, has one only from its first piece to its last.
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
    if (target.address == nullptr) target.address = target.memory->begin_write(piece.read.dtype);
    std::byte* const place = target.address + piece.in_read;
    if (target.device != nullptr) return upload(*target.device, place, {bytes, piece.size});
    if (place != bytes) copy_out(place, bytes, piece.size);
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
  static constexpr uint64_t kPinnedParts = 4;

  struct Target {
    Memory* memory = nullptr;
    Device* device = nullptr;  ///< that `address` is on
    bool is_in_place = false;
    std::byte* address = nullptr;
    uint64_t missing = 0;  ///< bytes, if it is on the host
  };

  void add(const Team::Read& read, const LocalTensor& tensor) {
    Memory& memory = *tensor.memory;
    const bool same_dtype = read.dtype == tensor.info.dtype;
    const std::shared_ptr<Device> device = same_dtype ? memory.device() : nullptr;
    if (device && std::ranges::count(devices_, device) == 0) devices_.push_back(device);
    const bool is_in_place = same_dtype && !device && memory.in_place();
    targets_[read.local] = {&memory, device.get(), is_in_place, is_in_place ? memory.begin_write(read.dtype) : nullptr,
                            read.bytes()};
  }

  void upload(Device& device, std::byte* address, std::span<const std::byte> bytes) {
    if (pinned_used_ + bytes.size() > pinned_size_) wait_for_uploads();
    std::byte* const copy = pinned_.data() + pinned_used_;
    std::memcpy(copy, bytes.data(), bytes.size());
    device.copy_from_host(address, {copy, bytes.size()});
    pinned_used_ += round_up(bytes.size(), 64);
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
