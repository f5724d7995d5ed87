#pragma once

#include <boost/algorithm/string/replace.hpp>
#include <string>

namespace cairn {

/// Quoted as one word, for a command that a message offers to be pasted into a shell.
inline std::string shell_word(const std::string& text) {
  return "'" + boost::replace_all_copy(text, "'", R"('\'')") + "'";
}

}  // namespace cairn
