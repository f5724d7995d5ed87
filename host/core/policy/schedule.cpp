#include "policy/schedule.h"

#include <algorithm>
#include <cmath>

namespace cairn {
namespace {

bool is_multiple(int64_t count, int64_t period) { return period > 0 && count % period == 0; }

double number_in(const Values& values, const std::string& name) {
  const auto found = values.find(name);
  const double* number = found != values.end() ? std::get_if<double>(&found->second) : nullptr;
  return number != nullptr ? *number : 0;
}

}  // namespace

Progress after_step(Progress progress, bool ends_epoch, bool ends_episode) {
  ++progress.step;
  progress.epoch_step = ends_epoch ? 0 : progress.epoch_step + 1;
  progress.epoch += ends_epoch ? 1 : 0;
  progress.episode += ends_episode ? 1 : 0;
  return progress;
}

bool Trigger::due(const Tick& tick) {
  // Both clocks must see every step, whatever else fires.
  const bool by_time = time_due(tick);
  const bool by_overhead = overhead_due(tick);
  return by_time || by_overhead || is_multiple(tick.progress.step, every_.steps) ||
         (tick.ends_epoch && is_multiple(tick.progress.epoch, every_.epochs)) ||
         (tick.ends_episode && is_multiple(tick.progress.episode, every_.episodes));
}

bool Trigger::time_due(const Tick& tick) {
  if (every_.seconds <= 0) return false;
  elapsed_ += tick.seconds;
  if (elapsed_ < every_.seconds) return false;
  elapsed_ = std::fmod(elapsed_, every_.seconds);
  return true;
}

bool Trigger::overhead_due(const Tick& tick) {
  if (every_.overhead <= 0) return false;
  since_save_ += tick.seconds;
  if (disturbed_) {
    blocked_ += tick.blocked;
    if (usual_step_ > 0) slowdown_ += tick.seconds - usual_step_;
  } else {
    constexpr double kNewest = 0.25;
    usual_step_ = usual_step_ > 0 ? std::lerp(usual_step_, tick.seconds, kNewest) : tick.seconds;
  }
  disturbed_ = tick.saving;
  return !tick.saving && since_save_ * every_.overhead >= cost();
}

void Trigger::saved() {
  last_cost_ = cost();
  since_save_ = blocked_ = slowdown_ = 0;
  disturbed_ = true;
}

void Trigger::store(Values& values, const std::string& prefix) const {
  if (every_.seconds > 0) values[prefix + "elapsed"] = elapsed_;
  if (every_.overhead <= 0) return;
  values[prefix + "since_save"] = since_save_;
  // A checkpoint cannot know its own cost, so it goes by the one before.
  values[prefix + "cost"] = disturbed_ ? std::max(last_cost_, cost()) : cost();
}

void Trigger::restore(const Values& values, const std::string& prefix) {
  elapsed_ = number_in(values, prefix + "elapsed");
  since_save_ = number_in(values, prefix + "since_save");
  blocked_ = number_in(values, prefix + "cost");
}

}  // namespace cairn
