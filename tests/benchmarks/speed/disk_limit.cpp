// As fast as the disk goes: direct I/O from several threads in large pieces, to a file that has its space already.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <future>
#include <system_error>

#include "guarded.h"

namespace cairn::bench {
namespace {

constexpr int kThreads = 4;
constexpr int64_t kPiece = int64_t{8} << 20;

void require(bool succeeded, const char* path) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), path);
}

template <typename Call>
void transfer(const char* path, int file, char* memory, int64_t room, int64_t size, Call call) {
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    for (int64_t offset = next.fetch_add(kPiece); offset < size; offset = next.fetch_add(kPiece)) {
      const int64_t count = std::min(kPiece, size - offset);
      require(call(file, memory + (offset % room), count, offset) == count, path);
    }
  };
  std::array<std::future<void>, kThreads> threads;
  for (auto& thread : threads) thread = std::async(std::launch::async, work);
  for (auto& thread : threads) thread.get();
}

int open_direct(const char* path, int flags) {
  const int file = open(path, flags | O_CLOEXEC, 0666);
  require(file >= 0, path);
  // An older tmpfs refuses this, and has no cache to go past.
  fcntl(file, F_SETFL, O_DIRECT);
  return file;
}

}  // namespace

// `memory` and `size` are multiples of a page. A `room` smaller than the file is a multiple of kPiece, and is gone
// through again.

extern "C" int bench_write_raw(const char* path, char* memory, int64_t room, int64_t size) {
  return guarded([&] {
    const int file = open_direct(path, O_WRONLY | O_CREAT);
    require(fallocate(file, 0, 0, size) == 0, path);
    transfer(path, file, memory, room, size, pwrite);
    require(fsync(file) == 0 && close(file) == 0, path);
  });
}

extern "C" int bench_read_raw(const char* path, char* memory, int64_t room, int64_t size) {
  return guarded([&] {
    const int file = open_direct(path, O_RDONLY);
    transfer(path, file, memory, room, size, pread);
    close(file);
  });
}

}  // namespace cairn::bench
