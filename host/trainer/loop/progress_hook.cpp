#include "loop/progress_hook.h"

#include <fmt/format.h>

#include <memory>
#include <mutex>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "loop/standard_hooks.h"
#include "terminal/live_line.h"

namespace cairn::trainer {
namespace {

class ProgressDisplay {
 public:
  ProgressDisplay(const TrainConfig& config, StepRange steps, std::function<std::vector<std::string>()> saving,
                  Clock clock)
      : config_(config),
        steps_(steps),
        clock_(std::move(clock)),
        now_{steps.start, 0, clock_()},
        first_(now_),
        logged_(now_),
        line_([this, saving = std::move(saving)] { return describe(saving()); }) {}

  void after_step(const StepReport& report) {
    std::unique_lock lock(mutex_);
    // The first step is slow, so the estimate leaves it out as soon as there is a second.
    if (now_.step == steps_.start + 1) first_ = now_;
    now_ = {report.step, now_.tokens + std::ssize(report.samples) * config_.data.sequence_length, clock_()};
    loss_ = report.metrics.at("loss");
    lock.unlock();

    const bool evaluated = report.metrics.contains(kEvalLoss);
    if (!is_due(report.step, config_.train.log_every) && report.step != 1 && !report.ends_training && !evaluated)
      return;
    log::info("{}  {}  lr {:.2e}  {}  {}{}", step(), loss(), report.metrics.at("lr"),
              speed_since(std::exchange(logged_, now_)), time_left(),
              evaluated ? fmt::format("  eval_loss {:.4f}", report.metrics.at(kEvalLoss)) : "");
  }

 private:
  /// The end of a step.
  struct Moment {
    int64_t step = 0;
    int64_t tokens = 0;
    double seconds = 0;
  };

  LiveLine::Fields describe(const std::vector<std::string>& streams) {
    const std::string saving = streams.empty() ? "" : "saving " + join(streams);
    const std::scoped_lock lock(mutex_);
    if (now_.step == steps_.start) return {step(), saving};
    return {step(), loss(), time_left(), speed_since(first_), saving};
  }

  std::string step() const { return fmt::format("step {}/{}", now_.step, steps_.last); }
  std::string loss() const { return fmt::format("loss {:.4f}", loss_); }

  std::string speed_since(const Moment& then) const {
    return fmt::format("{:.0f} tokens/s",
                       static_cast<double>(now_.tokens - then.tokens) / (now_.seconds - then.seconds));
  }

  std::string time_left() const {
    const double per_step = (now_.seconds - first_.seconds) / static_cast<double>(now_.step - first_.step);
    return format_duration(per_step * static_cast<double>(steps_.end - now_.step)) + " left";
  }

  const TrainConfig& config_;
  StepRange steps_;
  Clock clock_;
  std::mutex mutex_;
  Moment now_;
  Moment first_;
  Moment logged_;
  double loss_ = 0;
  LiveLine line_;  // last, since its thread reads the rest
};

}  // namespace

Hook progress_hook(const TrainConfig& config, StepRange steps, std::function<std::vector<std::string>()> saving,
                   Clock clock) {
  const auto display = std::make_shared<ProgressDisplay>(config, steps, std::move(saving), std::move(clock));
  return {.after_step = [display](const StepReport& report) { display->after_step(report); }};
}

}  // namespace cairn::trainer
