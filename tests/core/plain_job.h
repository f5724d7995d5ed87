#pragma once

#include "core/plain_state.h"

namespace cairn::test {

/// One rank, with a weight and a slot whose first elements are the number of the last step.
class PlainJob {
 public:
  explicit PlainJob(const Config& config, const EngineServices& services = {});

  void update();
  /// Trains up to a step, and leaves the saves in flight.
  void train_to(int64_t step, const std::function<Step(int64_t)>& describe = {});
  float weight() const;

  Alone group;
  PlainState state;
  Engine engine;
};

}  // namespace cairn::test
