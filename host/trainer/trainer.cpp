// The training loop, and how it uses a Checkpointer: through the public API, as any other program would.
#include <ATen/Parallel.h>
#include <c10/util/Logging.h>

#include <algorithm>
#include <cstdlib>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "cairn/checkpointer.h"
#include "config/byte_tokenizer.h"
#include "config/hugging_face.h"
#include "data/sample_order.h"
#include "data/seed.h"
#include "job.h"
#include "launch/launcher.h"
#include "launch/resources.h"
#include "loop/lr_schedule.h"
#include "loop/standard_hooks.h"
#include "parallel/adamw.h"
#include "parallel/device.h"

namespace cairn::trainer {
namespace {

constexpr const char* kModelName = "default";

class Trainer {
 public:
  Trainer(const Job& job, const Ranks& ranks)
      : job_(job),
        config_(job.config),
        checkpoints_(config_.checkpoints, ranks),
        group_(ranks, config_.checkpoints.timeout, config_.train.device),
        model_(config_, group_),
        optimizer_(model_, config_),
        order_(job.data.training.size, config_.data.shuffle ? std::optional(config_.checkpoints.seed) : std::nullopt) {}

  int run() {
    // Once connected, c10d warns only of a store that is gone, in pages of stack that bury the error about it.
    if (std::getenv("TORCH_CPP_LOG_LEVEL") == nullptr) FLAGS_caffe2_log_level = 2;  // errors only
    try {
      return resume_and_train();
    } catch (const Error& error) {
      group_.report_failure(error.what());
      throw;
    }
  }

 private:
  int resume_and_train() {
    track();
    const int64_t resumed_step = resume();
    if (job_.stop_after && *job_.stop_after <= resumed_step && *job_.stop_after < last_step_) {
      if (is_first_rank()) log::info("nothing to train: the run is already at step {}", resumed_step);
      // Where that step came from elsewhere, the run has no checkpoint of its own yet.
      if (resumed_step == 0 || config_.checkpoints.resume.from != "auto") checkpoints_.save();
      return 0;
    }
    const Hooks hooks = make_hooks(resumed_step);
    checkpoints_.on_saved([&](const SaveStats& saved) { hooks.after_save(saved); });
    const StepResult result = loop(resumed_step, hooks);
    log_ending(result);
    return result.signal != 0 ? kExitPreempted : 0;
  }

  StepResult loop(int64_t step, const Hooks& hooks) {
    StepReport report;
    while (step < last_step_ && !report.result.stop) {
      const int64_t epoch = order_.position().epoch + 1;
      Batch batch = order_.next(config_.data.batch_size);
      const double loss = model_.compute_gradients(job_.data.training, batch.samples);
      const double grad_norm = model_.clip_gradients(config_.optimizer.max_grad_norm);
      checkpoints_.before_update();
      optimizer_.step();

      ++step;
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

  void track() {
    checkpoints_.track(kModelName, model_.module(), optimizer_);
    const char* dtype = config_.train.precision == Precision::bf16 ? "bfloat16" : "float32";
    checkpoints_.attach(kModelName, "config.json", config_json(config_.model, dtype));
    // A model from a folder keeps that folder's tokenizer, which comes along with its weights.
    if (config_.model.from.empty() && config_.data.format == TokenFormat::bytes) {
      for (const auto& [name, contents] : byte_tokenizer_files(config_.model.max_positions))
        checkpoints_.attach(kModelName, name, contents);
    }
    checkpoints_.track("data", [this, fingerprint = job_.data.training.file.fingerprint()](State& state) {
      state.value("epoch", order_.position().epoch);
      state.value("sample", order_.position().sample);
      state.setting("contents", fingerprint);
      state.setting("samples", job_.data.training.size);
      state.setting("sequence_length", config_.data.sequence_length);
      state.setting("batch_size", config_.data.batch_size);
      state.setting("shuffle", config_.data.shuffle);
      state.setting("seed", config_.checkpoints.seed);
    });
    // These are not state, but a run that changes them no longer ends where it would have.
    checkpoints_.track("train", [this](State& state) {
      state.setting("steps", config_.train.steps.value_or(0));
      state.setting("epochs", config_.train.epochs.value_or(0));
      state.setting("device", c10::DeviceTypeName(group_.device().type(), /*lower_case=*/true));
      state.setting("dropout", config_.model.attention_dropout);
      // These change what the model computes, and no tensor's shape.
      state.setting("heads", config_.model.heads);
      state.setting("rope_theta", config_.model.rope_theta);
      state.setting("norm_epsilon", config_.model.norm_epsilon);
      state.setting("micro_batch_size", config_.data.micro_batch_size);
    });
    if (job_.stop_after && !checkpoints_.resumable()) {
      fail(Kind::usage,
           "--stop-after needs a checkpoint to resume from, but no stream stores one. Add a [checkpoint.NAME] table "
           "with a plugin that `cairn plugins` lists as resumable.");
    }
  }

  /// Gives the number of steps that have been trained.
  int64_t resume() {
    // The weights have generators of their own, so this one serves dropout alone. A resume overwrites it.
    seed_default_generator(group_.device(), derive_seed(config_.checkpoints.seed, "dropout", group_.rank()));
    const Start start = checkpoints_.resume();
    if (start.checkpoint.empty() && !config_.model.from.empty()) checkpoints_.load_weights(config_.model.from);
    unblock_stop_signals();

    order_.fit_position();
    last_step_ = config_.train.steps.value_or(Table::kAnyInteger);
    if (const auto epochs = config_.train.epochs) {
      last_step_ = std::min(last_step_, start.step + order_.batches_until(*epochs, config_.data.batch_size));
    }
    schedule(start.step + 1);
    log_beginning();
    return start.step;
  }

  Hooks make_hooks(int64_t resumed_step) {
    Hooks hooks;
    hooks.add(priority::kSchedule, {.after_step = [this](const StepReport& report) { schedule(report.step + 1); }});
    if (config_.eval) {
      const auto evaluate = [this] { return model_.evaluate(*job_.data.held_out); };
      hooks.add(priority::kEvaluation, evaluation_hook(*config_.eval, evaluate));
    }
    if (is_first_rank()) {
      hooks.add(priority::kLog, metrics_hook(checkpoints_.dir(), resumed_step, config_.data.log_samples));
      hooks.add(priority::kLog, progress_hook(config_, last_step_));
    }
    hooks.add(priority::kCheckpoint, {.after_step = [this](StepReport& report) { end_step(report); },
                                      .at_end = [this] { checkpoints_.finish(); }});
    return hooks;
  }

  void schedule(int64_t next_step) { optimizer_.set_lr(learning_rate(config_.optimizer, next_step, last_step_)); }

  void end_step(StepReport& report) {
    // To stop after the last step is to finish, which saves the exports too.
    const bool stop = report.result.stop || (report.step == job_.stop_after && !report.ends_training);
    report.result = checkpoints_.end_step({.ends_epoch = report.ends_epoch, .metrics = report.metrics, .stop = stop});
  }

  void log_beginning() const {
    if (!is_first_rank()) return;
    int64_t parameters = 0;
    for (const Piece& piece : model_.pieces()) parameters += piece.parameter.numel();
    log::info("training {} on {} in {}, with {} {}", count_of(parameters, "parameter"),
              count_of(job_.data.training.size, "sample"), checkpoints_.dir().string(), count_of(group_.size(), "rank"),
              group_.device().is_cuda() ? "on CUDA" : "of " + count_of(at::get_num_threads(), "thread"));
  }

  /// Collective.
  void log_ending(const StepResult& result) const {
    std::vector<std::string> peaks;
    for (const int64_t bytes : group_.collect(peak_memory())) peaks.push_back(format_size(bytes));
    if (!is_first_rank()) return;
    log::info("peak memory by rank: {}", join(peaks));
    const int64_t step = checkpoints_.progress().step;
    log::info("{} step {}", result.stop ? "stopped after" : "finished at", step);
  }

  bool is_first_rank() const { return group_.rank() == 0; }

  const Job& job_;
  const TrainConfig& config_;
  // First, so that a bad plugin or run folder is reported before a large model is built.
  Checkpointer checkpoints_;
  Group group_;
  ParallelModel model_;
  AdamW optimizer_;
  SampleOrder order_;
  int64_t last_step_ = 0;
};

}  // namespace

int train(const Job& job) {
  const TrainConfig& config = job.config;
  if (!config.checkpoints.handle_signals) unblock_stop_signals();
  if (config.train.deterministic && config.train.device != DeviceChoice::cpu) make_gpus_deterministic();
  at::set_num_threads(static_cast<int>(config.train.threads.value_or(default_thread_count())));
  Ranks ranks = Ranks::from_environment(config.checkpoints.timeout);
  job.check_world_size(ranks.world_size);
  const int size = ranks.world_size;
  ranks.mesh = config.train.strategy == Strategy::ddp ? Mesh{.data = size} : Mesh{.sharding = size};
  try {
    return Trainer(job, ranks).run();
  } catch (const c10::Error& error) {
    fail(Kind::failed, "rank {}: {}", ranks.rank, error.what_without_backtrace());
  } catch (const Error& error) {
    // Every rank has this same complaint, and on one terminal, once is enough.
    const bool usage = error.kind() == Kind::usage;
    if (ranks.rank != 0 && is_launched() && (usage || error.kind() == Kind::mismatch)) return usage ? 2 : 1;
    throw;
  }
}

}  // namespace cairn::trainer
