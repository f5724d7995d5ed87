// Rules for the names that become folders.
#pragma once

#include <cstddef>
#include <string_view>

namespace cairn {

inline constexpr size_t kLongestPlainName = 100;
inline constexpr std::string_view kPlainNameRule =
    "use letters, digits, '_' and '-', and anything but 'cairn' or 'latest'";

/// Whether a model or a stream can have this name, which is used for its folder.
constexpr bool is_plain_name(std::string_view name) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
  return !name.empty() && name.size() <= kLongestPlainName &&
         name.find_first_not_of(kAllowed) == std::string_view::npos && name != "cairn" && name != "latest";
}

/// A checkpoint that is set aside as damaged gets a dot and this after its name, so no name template may produce it.
inline constexpr std::string_view kDamagedMark = "damaged";

}  // namespace cairn
