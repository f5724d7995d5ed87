#include "base/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/fail.h"
#include "base/text.h"

namespace cairn {

Pages::~Pages() { release(); }

void Pages::reserve(size_t size) {
  if (size == 0 || (size <= size_ && owner_ == getpid())) return;
  release();
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    fail(Kind::failed, "out of memory for a buffer of {}. Set the stream's staging_limit lower than that.",
         format_size(size));
  }
  madvise(memory, size, MADV_HUGEPAGE);
  madvise(memory, size, MADV_DONTFORK);
  owner_ = getpid();
  data_ = static_cast<std::byte*>(memory);
  size_ = size;
}

void Pages::release() {
  if (owner_ == getpid() && data_ != nullptr) munmap(data_, size_);
  data_ = nullptr;
  size_ = 0;
}

}  // namespace cairn
