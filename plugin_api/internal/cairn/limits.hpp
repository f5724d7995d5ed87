// What a checkpoint from anyone may ask of its reader, for the shipped plugins and the host alike. It is not installed.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cairn {

inline constexpr size_t kMaxDimensions = 64;
/// Bytes of a tensor's or a file's name.
inline constexpr size_t kMaxNameSize = 4096;
/// Bytes of a file that the host reads whole: a manifest, a rank's values or an attachment.
inline constexpr uint64_t kMaxWholeFileSize = uint64_t{256} << 20;
/// Bytes of all the side files that are taken from one folder with no checksums. They are held in memory, and go
/// into every checkpoint.
inline constexpr uint64_t kMaxSideFilesSize = uint64_t{1} << 30;
/// Of tensors, files or ranks, and so of any list or object in JSON.
inline constexpr size_t kMaxEntries = 1'000'000;
/// Bytes of a header, an index or a config. It is safetensors' own limit.
inline constexpr uint64_t kMaxJsonSize = 100'000'000;
inline constexpr size_t kMaxJsonDepth = 64;
inline constexpr size_t kMaxJsonValues = 20'000'000;

/// Which limit `text` is past, as the rest of a sentence about it. One quick pass that allocates nothing, for
/// use before a parser, which takes far more time and memory. Text that is not JSON is left to that parser.
inline std::optional<std::string> json_excess(std::string_view text) {
  struct Open {
    size_t commas = 0;
    bool is_shape = false;
  };
  std::array<Open, kMaxJsonDepth + 1> open{};  // lists and objects
  std::string_view key;
  size_t depth = 0;
  size_t values = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      const size_t start = ++i;
      for (; i < text.size() && text[i] != '"'; ++i) {
        if (text[i] == '\\') ++i;
      }
      key = text.substr(start, i - start);
    } else if (c == ']' || c == '}') {
      if (depth > 0) --depth;
    } else if (c == '[' || c == '{' || c == ',') {
      if (++values > kMaxJsonValues) return "has more than the limit of " + std::to_string(kMaxJsonValues) + " values";
      if (c != ',') {
        if (depth == kMaxJsonDepth) return "is nested deeper than the limit of " + std::to_string(kMaxJsonDepth);
        open[++depth] = {.is_shape = c == '[' && key == "shape"};
      } else if (++open[depth].commas == kMaxEntries) {
        return "lists more than the limit of " + std::to_string(kMaxEntries) + " tensors or other entries";
      } else if (open[depth].is_shape && open[depth].commas == kMaxDimensions) {
        return "has a shape of more than the limit of " + std::to_string(kMaxDimensions) + " dimensions";
      }
      key = {};
    }
  }
  return std::nullopt;
}

}  // namespace cairn
