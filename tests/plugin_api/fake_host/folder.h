#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "cairn/plugin.h"

namespace cairn::test {

/// A checkpoint's files, in memory.
struct Folder {
  std::map<std::string, std::string> files;
  std::map<std::string, int> reads;  ///< calls to `read`, by file
  int open_files = 0;
  bool is_full = false;  ///< makes `append` fail

  cairn_sink sink();
  cairn_source source();
};

}  // namespace cairn::test
