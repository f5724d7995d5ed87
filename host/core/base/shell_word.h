#pragma once

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace cairn {

/// Quoted if need be, for a command that a message offers to be pasted into a shell.
inline std::string shell_word(const std::string& text) {
  const auto is_safe = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("+,-./:=@_").find(static_cast<char>(c)) != std::string_view::npos;
  };
  return std::ranges::all_of(text, is_safe) ? text : "'" + join(split(text, '\''), R"('\'')") + "'";
}

}  // namespace cairn
