// What each fuzz target defines. A finding is a sanitizer's report, an exception that escapes, a broken
// requirement, or a run that takes too much time or memory.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "cairn/plugin/error.hpp"

namespace cairn::fuzz {

/// Sound inputs to start from.
std::vector<std::string> seeds();
void run(std::string_view input);

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "requirement broken: %s\n", what);
  std::abort();
}

/// False if a plugin's code refuses its input, as opposed to failing in some way that it did not foresee.
template <typename Body>
bool plugin_accepts(const Body& body) try {
  body();
  return true;
} catch (const plugin::Error& error) {
  require(error.status() == CAIRN_DAMAGED || error.status() == CAIRN_INVALID, error.what());
  return false;
}

}  // namespace cairn::fuzz
