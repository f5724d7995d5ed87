#pragma once

#include <sys/types.h>

#include <cstddef>

namespace cairn {

/// Page-aligned memory, as direct I/O needs, on huge pages where the kernel has them.
///
/// A forked child does not inherit it. If it did, it would keep the old pages while every save made new ones.
class Pages {
 public:
  Pages() = default;
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  /// Makes room for `size` bytes. If the memory has to grow, its contents are lost.
  void reserve(size_t size);
  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  void release();

  std::byte* data_ = nullptr;
  size_t size_ = 0;
  pid_t owner_ = 0;  ///< the one process that has the memory
};

constexpr size_t round_up(size_t size, size_t multiple) { return (size + multiple - 1) / multiple * multiple; }

}  // namespace cairn
