#include "loop/standard_hooks.h"

#include <fmt/format.h>

#include <chrono>
#include <memory>

#include "base/log.h"
#include "loop/metrics_file.h"

namespace cairn::trainer {
namespace {

constexpr const char* kEvalLoss = "eval_loss";

bool is_due(int64_t count, int64_t every) { return every > 0 && count % every == 0; }

}  // namespace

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

Hook metrics_hook(const std::filesystem::path& run_dir, int64_t resumed_step, bool log_samples) {
  const auto file = std::make_shared<MetricsFile>(run_dir, resumed_step);
  return {.after_step = [=](const StepReport& report) { file->append(report, log_samples); },
          .after_save = [=](const SaveStats& saved) { file->add(saved); },
          .at_end = [=] { file->end_lines(); }};
}

Hook progress_hook(const TrainConfig& config, int64_t last_step) {
  using Clock = std::chrono::steady_clock;
  Hook hook;
  hook.after_step = [last_step, every = config.train.log_every, length = config.data.sequence_length,
                     since = Clock::now(), tokens = int64_t{0}](const StepReport& report) mutable {
    tokens += std::ssize(report.samples) * length;
    const bool evaluated = report.metrics.contains(kEvalLoss);
    if (!is_due(report.step, every) && report.step != 1 && !report.ends_training && !evaluated) return;
    const std::chrono::duration<double> elapsed = Clock::now() - since;
    log::info("step {}/{}  loss {:.4f}  lr {:.2e}  {:.0f} tokens/s{}", report.step, last_step,
              report.metrics.at("loss"), report.metrics.at("lr"), static_cast<double>(tokens) / elapsed.count(),
              evaluated ? fmt::format("  eval_loss {:.4f}", report.metrics.at(kEvalLoss)) : "");
    since = Clock::now();
    tokens = 0;
  };
  return hook;
}

}  // namespace cairn::trainer
