#pragma once

#include <deque>
#include <mutex>

#include "save/plan.h"
#include "state/pinned.h"

namespace cairn {

/// The tensors that a plan reads, for as long as training leaves them alone. Reading is thread-safe.
class LiveTensors {
 public:
  /// For the training thread.
  LiveTensors(const Plan& plan, const std::vector<LocalTensor>& tensors, BounceBuffers& bounce);

  const std::vector<std::shared_ptr<Device>>& devices() const { return devices_; }
  /// Whether the tensor can be read during the next step.
  bool constant_until_update(size_t local) const { return sources_[local].constant_until_update; }

  /// Whether elements() gives host memory in the move's dtype.
  bool can_lend(const Plan::Move& move) const { return !sources_[move.local].device && dtype_of(move) == move.dtype; }
  /// The device that can copy the move's elements to pinned memory as they lie, or null if the host has to.
  std::shared_ptr<Device> copier_of(const Plan::Move& move) const {
    return dtype_of(move) == move.dtype ? sources_[move.local].device : nullptr;
  }
  /// Where the move's elements lie.
  std::shared_ptr<const std::byte> elements(const Plan::Move& move);
  /// Copies the move's elements, in its dtype.
  void pack(const Plan::Move& move, std::byte* destination);
  /// The same for pinned memory, where a copy from a device may still be queued when this returns.
  void start_packing(const Plan::Move& move, std::byte* pinned);

  /// Changes with most writes to the tensor, and with its address. Nothing for one that cannot be read in place.
  std::optional<uint64_t> fingerprint_in_place(size_t local) const;
  /// Takes a fingerprint of each tensor that is constant until the update, and releases the others.
  void watch_for_changes();
  /// Releases all tensors. If the fingerprint of one has changed, the snapshot is torn, and this gives its title.
  std::optional<std::string> release();

 private:
  struct Source {
    std::shared_ptr<Memory> memory;
    std::shared_ptr<Device> device;
    std::shared_ptr<const std::byte> in_place;  ///< null where reading makes a copy
    uint64_t size = 0;
    bool constant_until_update = false;
    std::optional<uint64_t> fingerprint;
  };

  struct Copy {
    size_t local;
    std::shared_ptr<const std::byte> bytes;
  };

  void add(const LocalTensor& tensor, size_t local);
  Dtype dtype_of(const Plan::Move& move) const { return plan_.declarations[move.local].info.dtype; }
  std::shared_ptr<const std::byte> copy_of(size_t local);
  static uint64_t fingerprint(const Source& source);

  const Plan& plan_;
  BounceBuffers& bounce_;
  std::vector<Source> sources_;
  std::vector<std::shared_ptr<Device>> devices_;
  std::mutex mutex_;
  std::deque<Copy> copies_;  ///< the last few that were made
  uint64_t copied_bytes_ = 0;
};

}  // namespace cairn
