#pragma once

#include "cairn/progress.h"
#include "foreign/stored_optimizer.h"
#include "foreign/translation.h"

namespace cairn {

struct Counters {
  Progress progress;
  std::vector<std::string> sources;  ///< for the log: "step 10 from 'global_step'"
  std::string doubt;                 ///< a sentence, if the user should check the step
};

/// How far the run had come, by the checkpoint's own counters and by the updates that `optimizers` have counted.
Counters find_counters(Translation& translation, const std::vector<const StoredOptimizer*>& optimizers);

}  // namespace cairn
