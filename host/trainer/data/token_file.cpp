#include "data/token_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "base/fail.h"

namespace cairn::trainer {
namespace {

static_assert(std::endian::native == std::endian::little, "token files are little-endian, and read in place");

size_t width_of(TokenFormat format) { return size_t{1} << static_cast<int>(format); }

std::shared_ptr<const void> map_file(const std::filesystem::path& path, size_t bytes) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* address = descriptor < 0 ? MAP_FAILED : mmap(nullptr, bytes, PROT_READ, MAP_SHARED, descriptor, 0);
  const int cause = errno;
  if (descriptor >= 0) close(descriptor);
  if (address == MAP_FAILED) fail(Kind::usage, "cannot read {}: {}", path.string(), std::strerror(cause));
  return {address, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

}  // namespace

TokenFile::TokenFile(const std::filesystem::path& path, TokenFormat format) : width_(width_of(format)) {
  std::error_code error;
  bytes_ = file_size(path, error);
  if (error) fail(Kind::usage, "cannot read {}: {}", path.string(), error.message());
  if (bytes_ == 0) fail(Kind::usage, "{} is empty", path.string());
  if (bytes_ % width_ != 0) {
    fail(Kind::usage, "{} has {} bytes, which is no whole number of {}-byte token ids. Check data.format.",
         path.string(), bytes_, width_);
  }
  mapping_ = map_file(path, bytes_);
}

template <typename Visitor>
auto TokenFile::visit(const Visitor& visitor) const {
  const size_t count = bytes_ / width_;
  if (width_ == 1) return visitor(std::span(static_cast<const uint8_t*>(mapping_.get()), count));
  if (width_ == 2) return visitor(std::span(static_cast<const uint16_t*>(mapping_.get()), count));
  return visitor(std::span(static_cast<const uint32_t*>(mapping_.get()), count));
}

void TokenFile::read(int64_t first, std::span<int64_t> tokens) const {
  visit([&](auto ids) { std::ranges::copy(ids.subspan(first, tokens.size()), tokens.begin()); });
}

int64_t TokenFile::largest_id() const {
  return visit([](auto ids) -> int64_t { return std::ranges::max(ids); });
}

std::string TokenFile::fingerprint() const {
  return fmt::format("{} tokens, XXH3 {:016x}", size(), XXH3_64bits(mapping_.get(), bytes_));
}

}  // namespace cairn::trainer
