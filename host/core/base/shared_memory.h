#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "base/descriptor.h"

namespace cairn {

/// Memory that one process writes, and that others on its host may read.
///
/// It has no name in any filesystem, so a killed job leaves nothing behind, and the size of /dev/shm does not matter.
/// All of it is allocated at once, so touching it never raises SIGBUS. A forked child does not inherit it.
class SharedMemory {
 public:
  /// What another process needs to open it. It can be sent as plain bytes. The default leads nowhere.
  struct Address {
    int32_t process = 0;
    int32_t descriptor = 0;
    uint64_t token = 0;  ///< random, since another host or container may have a process of the same number
  };

  /// Null if the system refuses.
  static std::unique_ptr<SharedMemory> create(size_t size);
  /// For reading only. Null if it cannot be reached from here, as from another host or container.
  static std::unique_ptr<SharedMemory> open(const Address& address, size_t size);

  SharedMemory() = default;
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  std::byte* data() const { return data_; }
  /// Leads here while this object lives, if create() made it.
  const Address& address() const { return address_; }

 private:
  bool map(size_t size, int protection);

  std::optional<Descriptor> descriptor_;
  Address address_;
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace cairn
