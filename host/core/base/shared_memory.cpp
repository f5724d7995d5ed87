#include "base/shared_memory.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/checksum.h"

namespace cairn {
namespace {

std::string shared_memory_name(uint64_t token) { return "cairn-" + to_hex(token); }

/// The kernel counts it as a file, and ends a process that makes one larger than `ulimit -f`.
bool is_within_file_size_limit(size_t size) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

}  // namespace

std::unique_ptr<SharedMemory> SharedMemory::create(size_t size) {
  if (!is_within_file_size_limit(size)) return nullptr;
  const uint64_t token = from_hex(unique_token()).value();
  auto memory = std::make_unique<SharedMemory>();
  const auto no_forks = Descriptor::delay_forks();
  const int number = memory->descriptor_.emplace(memfd_create(shared_memory_name(token).c_str(), MFD_CLOEXEC)).number();
  if (number < 0 || fallocate(number, 0, 0, static_cast<off_t>(size)) != 0) return nullptr;
  if (!memory->map(size, PROT_READ | PROT_WRITE)) return nullptr;
  memory->address_ = {getpid(), number, token};
  return memory;
}

std::unique_ptr<SharedMemory> SharedMemory::open(const Address& address, size_t size) {
  // The link is read first, so that no file of an unrelated process is ever opened.
  const std::string link = fmt::format("/proc/{}/fd/{}", address.process, address.descriptor);
  std::error_code unreadable;
  const std::string target = std::filesystem::read_symlink(link, unreadable);
  if (!target.starts_with("/memfd:" + shared_memory_name(address.token))) return nullptr;

  auto memory = std::make_unique<SharedMemory>();
  const auto no_forks = Descriptor::delay_forks();
  const int number = memory->descriptor_.emplace(::open(link.c_str(), O_RDONLY | O_CLOEXEC)).number();
  struct stat status{};
  if (number < 0 || fstat(number, &status) != 0 || status.st_size != static_cast<off_t>(size)) return nullptr;
  if (!memory->map(size, PROT_READ)) return nullptr;
  return memory;
}

bool SharedMemory::map(size_t size, int protection) {
  void* const mapped = mmap(nullptr, size, protection, MAP_SHARED | MAP_POPULATE, descriptor_->number(), 0);
  if (mapped == MAP_FAILED) return false;
  madvise(mapped, size, MADV_DONTFORK);
  data_ = static_cast<std::byte*>(mapped);
  size_ = size;
  return true;
}

SharedMemory::~SharedMemory() {
  // In a forked child the descriptor is closed, and something else may have the addresses by now.
  if (data_ != nullptr && descriptor_->number() >= 0) munmap(data_, size_);
}

}  // namespace cairn
