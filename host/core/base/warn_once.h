#pragma once

#include <set>
#include <string>

#include "base/log.h"
#include "base/path.h"

namespace cairn {

/// Logs only the first warning about each path, for trouble that every save would meet again.
class WarnOnce {
 public:
  void operator()(const Path& about, const std::string& message) {
    if (warned_of_.insert(about).second) log::warning("{}", message);
  }

 private:
  std::set<Path> warned_of_;
};

}  // namespace cairn
