#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "config/train_config.h"

namespace cairn::trainer {

/// A memory-mapped file of token ids. Copies share the mapping. UTF-8 text gives the same ids with or without a
/// byte-order mark, and with either kind of line end.
class TokenFile {
 public:
  /// Throws a usage error if the file cannot be read as `format`.
  TokenFile(const std::filesystem::path& path, TokenFormat format);

  int64_t size() const { return static_cast<int64_t>(bytes_ / width_); }
  /// Fills `tokens` with the ids from `first` on.
  void read(int64_t first, std::span<int64_t> tokens) const;

  // These two read the whole file.
  int64_t largest_id() const;
  /// Changes if the contents do.
  std::string fingerprint() const;

 private:
  template <typename Visitor>
  auto visit(const Visitor& visitor) const;

  std::string_view view() const { return {static_cast<const char*>(mapping_.get()), bytes_}; }
  void tidy_text();

  std::shared_ptr<const void> mapping_;
  size_t bytes_ = 0;
  size_t width_;
};

}  // namespace cairn::trainer
