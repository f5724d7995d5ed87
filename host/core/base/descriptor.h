#pragma once

#include <mutex>

namespace cairn {

/// Owns a file descriptor, and closes it in every child that the process forks. O_CLOEXEC does that only at an exec,
/// which a data loader's workers never make. They would keep a lock alive after its job has died, and a pruned
/// checkpoint's files on the disk.
class Descriptor {
 public:
  explicit Descriptor(int number);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  /// Gives -1 in a forked child.
  int number() const { return number_; }

  /// Makes other threads' forks wait. Otherwise a fork may fall between open() and this class's constructor.
  static std::unique_lock<std::mutex> delay_forks();

 private:
  int number_;
};

}  // namespace cairn
