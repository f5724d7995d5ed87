#pragma once

#include <string>
#include <vector>

namespace cairn {

inline constexpr const char* kCairnProgram = CAIRN_BUILD_DIR "/bin/cairn";

struct ProgramCost {
  double seconds = 0;
  long peak_mebibytes = 0;  ///< of resident memory
};

/// Runs a program with its output discarded, and throws unless it succeeds. The first word is its path.
ProgramCost run_measured(std::vector<std::string> words);

}  // namespace cairn
