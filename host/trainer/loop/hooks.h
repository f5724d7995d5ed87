// Whatever happens between one training step and the next.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "cairn/progress.h"

namespace cairn::trainer {

/// A step that has just ended. A hook may add to it for the hooks that follow.
struct StepReport {
  int64_t step = 0;   ///< counts from 1
  int64_t epoch = 0;  ///< the one that the step belongs to, from 1
  bool ends_epoch = false;
  bool ends_training = false;
  std::vector<int64_t> samples;
  Metrics metrics;
  StepResult result;  ///< set `stop` to leave the loop
};

/// Any of these may be left empty.
struct Hook {
  std::function<void(StepReport&)> after_step;
  std::function<void(StepReport&)> after_epoch;
  std::function<void(const SaveStats&)> after_save;
  std::function<void()> at_end;
};

/// Runs hooks by priority: the lowest first, and equal ones in the order in which they were added.
class Hooks {
 public:
  void add(int priority, Hook hook) { hooks_.emplace(priority, std::move(hook)); }

  /// A hook's `after_epoch` directly follows its own `after_step`. Priority thus decides alone, and what
  /// is measured after an epoch can still go into that step's log line and checkpoint.
  void after_step(StepReport& report) const {
    for (const auto& [priority, hook] : hooks_) {
      if (hook.after_step) hook.after_step(report);
      if (hook.after_epoch && report.ends_epoch) hook.after_epoch(report);
    }
  }

  void after_save(const SaveStats& saved) const {
    for (const auto& [priority, hook] : hooks_) {
      if (hook.after_save) hook.after_save(saved);
    }
  }

  void at_end() const {
    for (const auto& [priority, hook] : hooks_) {
      if (hook.at_end) hook.at_end();
    }
  }

 private:
  std::multimap<int, Hook> hooks_;
};

}  // namespace cairn::trainer
