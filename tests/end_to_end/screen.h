#pragma once

#include <string>
#include <vector>

namespace cairn::test {

/// What a terminal makes of a program's output. It knows only the escape sequences that Cairn may use.
struct Screen {
  explicit Screen(const std::string& output);

  std::vector<std::string> lines;   ///< what is left at the end
  std::vector<std::string> erased;  ///< what was shown for a while: each state of a live line
  bool styled = false;
};

}  // namespace cairn::test
