#include "data/token_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>

#include "base/fail.h"
#include "base/text.h"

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

struct OtherFormat {
  std::string_view start;
  std::string_view advice;
  bool only_as_text;  ///< its start is too short to tell it from token ids
};

constexpr std::string_view kUtf16 = "is UTF-16 or UTF-32 text. Save it as UTF-8.";
constexpr std::array<OtherFormat, 5> kOtherFormats{
    {{"\x93NUMPY", "is a .npy file. Write the bare ids, with NumPy's `tofile`.", false},
     {"version https://git-lfs", "is a Git LFS pointer. Run `git lfs pull` in its folder.", false},
     {"\x1f\x8b\x08", "is compressed with gzip. Unpack it first.", true},
     {"\xff\xfe", kUtf16, true},
     {"\xfe\xff", kUtf16, true}}};

/// Any bytes are valid token ids, so without this check a model would silently train on such a file.
void refuse_other_formats(const std::filesystem::path& path, std::string_view contents, TokenFormat format) {
  for (const auto& [start, advice, only_as_text] : kOtherFormats) {
    if (only_as_text && format != TokenFormat::bytes) continue;
    if (contents.starts_with(start)) fail(Kind::usage, "{} {}", path.string(), advice);
  }
}

}  // namespace

TokenFile::TokenFile(const std::filesystem::path& path, TokenFormat format) : width_(width_of(format)) {
  std::error_code error;
  bytes_ = file_size(path, error);
  if (error) fail(Kind::usage, "cannot read {}: {}", path.string(), error.message());
  if (bytes_ > 0) mapping_ = map_file(path, bytes_);
  refuse_other_formats(path, view(), format);
  if (format == TokenFormat::bytes) tidy_text();
  if (bytes_ == 0) fail(Kind::usage, "{} is empty", path.string());
  if (bytes_ % width_ != 0) {
    fail(Kind::usage, "{} has {} bytes, which is no whole number of {}-byte token ids. Check data.format.",
         path.string(), bytes_, width_);
  }
}

void TokenFile::tidy_text() {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  std::string_view text = view();
  if (text.starts_with(kMark)) text.remove_prefix(kMark.size());
  bytes_ = text.size();
  mapping_ = {mapping_, std::to_address(text.begin())};
  if (text.find("\r\n") == std::string_view::npos || !is_utf8(text)) return;

  const auto tidy = std::make_shared<std::string>();
  tidy->reserve(text.size());
  for (size_t end = 0; (end = text.find("\r\n")) != std::string_view::npos; text.remove_prefix(end + 1)) {
    tidy->append(text.substr(0, end));
  }
  tidy->append(text);
  bytes_ = tidy->size();
  mapping_ = {tidy, tidy->data()};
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
