#pragma once

#include <algorithm>
#include <cstdint>
#include <regex>
#include <string>

namespace cairn::test {

/// The highest number that follows `before` in the log, or 0.
inline int64_t highest_after(const std::string& before, const std::string& log) {
  const std::regex pattern(before + "([0-9]+)");
  int64_t highest = 0;
  for (std::sregex_iterator match(log.begin(), log.end(), pattern), end; match != end; ++match) {
    highest = std::max<int64_t>(highest, std::stoll((*match)[1]));
  }
  return highest;
}

}  // namespace cairn::test
