#include "loop/standard_hooks.h"

#include <memory>

#include "loop/metrics_file.h"

namespace cairn::trainer {

Hook evaluation_hook(const EvalConfig& config, std::function<double()> evaluate) {
  const auto measure = [evaluate = std::move(evaluate)](StepReport& report) {
    if (!report.metrics.contains(kEvalLoss)) report.metrics[kEvalLoss] = evaluate();
  };
  Hook hook;
  hook.after_step = [measure, every = config.every_steps](StepReport& report) {
    if (is_due(report.step, every) || report.ends_training) measure(report);
  };
  hook.after_epoch = [measure, every = config.every_epochs](StepReport& report) {
    if (is_due(report.epoch, every)) measure(report);
  };
  return hook;
}

Hook metrics_hook(std::unique_ptr<StepLines> lines, bool log_samples) {
  const auto file = std::make_shared<MetricsFile>(std::move(lines));
  return {.after_step = [=](const StepReport& report) { file->append(report, log_samples); },
          .after_save = [=](const SaveStats& saved) { file->add(saved); },
          .at_end = [=] { file->end_lines(); }};
}

}  // namespace cairn::trainer
