// The training loop, and how it uses a Checkpointer: through the public API, as any other program would.
#include "trainer.h"

#include <ATen/Parallel.h>
#include <c10/util/Logging.h>

#include <algorithm>
#include <cstdlib>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "base/url.h"
#include "config/check_config.h"
#include "config/pretrained_weights.h"
#include "data/seed.h"
#include "launch/launcher.h"
#include "launch/resources.h"
#include "loop/lr_schedule.h"
#include "loop/progress_hook.h"
#include "loop/standard_hooks.h"
#include "parallel/device.h"
#include "plugin/routing_store.h"
#include "terminal/meter.h"
#include "tracking.h"

namespace cairn::trainer {
namespace {

class Trainer {
 public:
  Trainer(const Job& job, const Ranks& ranks)
      : job_(job),
        config_(job.config),
        dry_(config_.checkpoints.dry_run),
        starting_(ranks.rank == 0 ? std::make_unique<Meter>(dry_ ? "checking" : "starting") : nullptr),
        checkpoints_(config_.checkpoints, ranks),
        collectives_(ranks, config_.checkpoints.timeout, config_.train.device),
        model_(config_, collectives_),
        optimizer_(model_, config_),
        order_(job.data.training.size,
               config_.data.shuffle && !dry_ ? std::optional(config_.checkpoints.seed) : std::nullopt) {}

  int train() {
    // Once connected, c10d only warns that the store is gone, with stack traces that bury Cairn's own error about it.
    if (std::getenv("TORCH_CPP_LOG_LEVEL") == nullptr) FLAGS_caffe2_log_level = 2;  // errors only
    try {
      resume(collectives_.device().is_cuda());
      starting_.reset();
      log_beginning();
      const StepResult result = run(is_first_rank() && !is_past_its_stop() ? reporting_hooks() : Hooks());
      log_ending(result);
      return result.signal != 0 ? kExitPreempted : 0;
    } catch (const c10::Error& error) {
      collectives_.report_failure(error.what_without_backtrace());
      throw;
    } catch (const std::exception& error) {
      collectives_.report_failure(error.what());
      throw;
    }
  }

  Forecast forecast(bool on_gpus) {
    resume(on_gpus);
    Forecast forecast{checkpoints_.dir(), count_parameters(), on_gpus, start_};
    Hooks hooks;
    hooks.add(priority::kLog, {.after_save = [&](const SaveStats& saved) { forecast.saves.push_back(saved); }});
    run(std::move(hooks));
    forecast.end_step = checkpoints_.progress().step;
    return forecast;
  }

 private:
  void resume(bool on_gpus) {
    track_training(checkpoints_, job_, model_.module(), optimizer_, order_, on_gpus);
    if (job_.stop_after && !checkpoints_.resumable()) {
      fail(Kind::usage,
           "--stop-after needs a checkpoint to resume from, but no stream stores one. Add a [checkpoint.NAME] table "
           "with a plugin that `cairn plugins` lists as resumable.");
    }
    // The weights have generators of their own, so these serve dropout alone. A resume overwrites them.
    seed_default_generators(collectives_.device(),
                            derive_seed(config_.checkpoints.seed, "dropout", collectives_.rank()));
    start_ = checkpoints_.resume();
    if (start_.checkpoint.empty() && !config_.model.from.empty()) {
      load_pretrained_weights(config_, model_.module().named_parameters().keys(),
                              [&] { checkpoints_.load_weights(config_.model.from); });
    }
    unblock_stop_signals();

    place_in_data();
    last_step_ = config_.train.steps.value_or(Table::kAnyInteger);
    if (const auto epochs = config_.train.epochs) {
      last_step_ = std::min(last_step_, start_.step + order_.batches_until(*epochs, config_.data.batch_size));
    }
    schedule(start_.step + 1);
  }

  void place_in_data() {
    order_.fit_position();
    if (start_.step == 0 || order_.has_begun()) return;
    order_.place_after(start_.step, config_.data.batch_size);
    if (is_first_rank())
      log::warning("the checkpoint has no position in the data: going on with batch {}", start_.step + 1);
  }

  StepResult run(Hooks hooks) {
    add_training_hooks(hooks);
    checkpoints_.on_saved([&](const SaveStats& saved) { hooks.after_save(saved); });
    if (is_first_rank() && (is_past_its_stop() || start_.step >= last_step_)) {
      log::info("nothing to train: the run is already at step {}", start_.step);
    }
    if (!is_past_its_stop()) return loop(hooks);
    // A run that started from another run's checkpoint has none of its own yet.
    if (start_.step == 0 || names_a_checkpoint(config_.checkpoints.resume)) checkpoints_.save();
    return {.stop = true};
  }

  StepResult loop(const Hooks& hooks) {
    StepReport report{.step = start_.step};
    while (report.step < last_step_ && !report.result.stop) {
      const int64_t step = report.step + 1;
      const int64_t epoch = order_.position().epoch + 1;
      Batch batch = order_.next(config_.data.batch_size);
      const double loss = dry_ ? 0 : model_.compute_gradients(job_.data.training, batch.samples);
      const double grad_norm = dry_ ? 0 : model_.clip_gradients(config_.optimizer.max_grad_norm);
      checkpoints_.before_update();
      if (!dry_) optimizer_.step();

      report = {.step = step,
                .epoch = epoch,
                .ends_epoch = batch.ends_epoch,
                .ends_training = step == last_step_,
                .samples = std::move(batch.samples),
                .metrics = {{"loss", loss}, {"grad_norm", grad_norm}, {"lr", optimizer_.lr()}}};
      hooks.after_step(report);
    }
    hooks.at_end();
    return report.result;
  }

  std::unique_ptr<StepLines> open_metrics() {
    if (!is_url(checkpoints_.dir())) return lines_in_folder(checkpoints_.dir(), start_.step);
    const PluginPath plugins(config_.checkpoints.plugin_dirs);
    RoutingStore store(plugins);
    return lines_in_bucket(store, checkpoints_.dir(), start_.step, has_resumed_from_hosts(),
                           std::bind_front(&Checkpointer::keep_file, &checkpoints_));
  }

  Hooks reporting_hooks() {
    Hooks hooks;
    hooks.add(priority::kLog, metrics_hook(open_metrics(), config_.data.log_samples));
    const int64_t end_step = std::min(last_step_, job_.stop_after.value_or(last_step_));
    hooks.add(priority::kLog,
              progress_hook(config_, {start_.step, end_step, last_step_}, [this] { return checkpoints_.saving(); }));
    return hooks;
  }

  void add_training_hooks(Hooks& hooks) {
    hooks.add(priority::kSchedule, {.after_step = [this](const StepReport& report) { schedule(report.step + 1); }});
    if (config_.eval) {
      const auto evaluate = [this] { return dry_ ? 0 : model_.evaluate(*job_.data.held_out); };
      hooks.add(priority::kEvaluation, evaluation_hook(*config_.eval, evaluate));
    }
    hooks.add(priority::kCheckpoint, {.after_step = [this](StepReport& report) { end_step(report); },
                                      .at_end = [this] { checkpoints_.finish(); }});
  }

  void schedule(int64_t next_step) { optimizer_.set_lr(learning_rate(config_.optimizer, next_step, last_step_)); }

  void end_step(StepReport& report) {
    // Stopping after the last step counts as finishing, which saves the exports too.
    const bool stop = report.result.stop || (report.step == job_.stop_after && !report.ends_training);
    report.result = checkpoints_.end_step({.ends_epoch = report.ends_epoch, .metrics = report.metrics, .stop = stop});
  }

  void log_beginning() const {
    if (!is_first_rank()) return;
    log::info("training {} on {} in {}, with {} {}", count_of(count_parameters(), "parameter"),
              count_of(job_.data.training.size, "sample"), checkpoints_.dir().string(),
              count_of(collectives_.size(), "rank"),
              collectives_.device().is_cuda() ? "on CUDA" : "of " + count_of(at::get_num_threads(), "thread"));
    if (const int64_t frozen = count_frozen_parameters(); frozen > 0)
      log::info("{} frozen", count_of(frozen, "parameter"));
    if (config_.checkpoints.streams.empty()) log::warning("nothing will be saved: add a [checkpoint.NAME] table");
  }

  /// Collective.
  void log_ending(const StepResult& result) const {
    std::vector<std::string> peaks;
    for (const int64_t bytes : collectives_.collect(peak_memory())) peaks.push_back(format_size(bytes));
    if (!is_first_rank()) return;
    log::info("peak memory by rank: {}", join(peaks));
    log::info("{} step {}", result.stop ? "stopped after" : "finished at", checkpoints_.progress().step);
  }

  int64_t count_parameters() const {
    int64_t count = 0;
    for (const Piece& piece : model_.pieces()) count += piece.parameter.numel();
    return count;
  }

  int64_t count_frozen_parameters() const {
    int64_t count = 0;
    for (const Piece& piece : model_.pieces()) count += piece.is_frozen() ? piece.parameter.numel() : 0;
    return count;
  }

  bool has_resumed_from_hosts() const {
    return std::ranges::any_of(config_.checkpoints.streams, [&](const Stream& stream) {
      return !stream.local.dir.empty() && start_.checkpoint.parent_path().filename() == stream.id;
    });
  }

  bool is_past_its_stop() const {
    return job_.stop_after && *job_.stop_after <= start_.step && *job_.stop_after < last_step_;
  }
  bool is_first_rank() const { return collectives_.rank() == 0; }

  const Job& job_;
  const TrainConfig& config_;
  bool dry_;  // a dry run only counts its steps, and every metric but the learning rate is 0
  std::unique_ptr<Meter> starting_;
  // Before the model, so that a bad plugin or run folder is reported before a large one is built.
  Checkpointer checkpoints_;
  Collectives collectives_;
  ParallelModel model_;
  AdamW optimizer_;
  SampleOrder order_;
  Start start_;
  int64_t last_step_ = 0;
};

}  // namespace

int train_rank(const Job& job, const Ranks& ranks) { return Trainer(job, ranks).train(); }

Forecast forecast_run(const Job& job, bool on_gpus) { return Trainer(job, {}).forecast(on_gpus); }

}  // namespace cairn::trainer
