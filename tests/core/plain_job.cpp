#include "core/plain_job.h"

#include <cstring>

namespace cairn::test {

PlainJob::PlainJob(const Config& config, const EngineServices& services)
    : engine(config, {}, group, group, state, services) {
  state.add({.model = "default", .name = "w", .shape = {300}});
  state.add({.model = "default", .name = "w", .slot = "exp_avg", .role = Role::slot, .shape = {300}});
}

void PlainJob::update() {
  const auto value = static_cast<float>(engine.progress().step + 1);
  for (PlainState::Tensor& tensor : state.tensors) {
    if (!tensor.declaration.info.frozen) std::memcpy(tensor.bytes.data(), &value, sizeof value);
  }
}

void PlainJob::train_to(int64_t step, const std::function<Step(int64_t)>& describe) {
  while (engine.progress().step < step) {
    engine.before_update();
    update();
    engine.end_step(describe ? describe(engine.progress().step + 1) : Step{});
  }
}

float PlainJob::weight() const {
  float value = 0;
  std::memcpy(&value, state.tensors[0].bytes.data(), sizeof value);
  return value;
}

}  // namespace cairn::test
