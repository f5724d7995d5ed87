// Sets a process up for LibTorch and the other ranks, and reports their failures.
#include "entry_points.h"

#include <ATen/Parallel.h>

#include <numeric>
#include <utility>

#include "base/fail.h"
#include "exit_status.h"
#include "launch/launcher.h"
#include "launch/resources.h"
#include "parallel/device.h"
#include "parallel/gpu_choice.h"
#include "trainer.h"

namespace cairn::trainer {
namespace {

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
    return train_rank(job, ranks);
  } catch (const c10::Error& error) {
    fail(Kind::failed, "rank {}: {}", ranks.rank, error.what_without_backtrace());
  } catch (const Error& error) {
    // Every rank gets this same error, and they share a terminal, so only rank 0 prints it.
    const bool shared = error.kind() == Kind::usage || error.kind() == Kind::mismatch;
    if (ranks.rank != 0 && is_launched() && shared) return exit_status_of(error);
    throw;
  }
}

Forecast dry_run(Job job, int world_size) {
  GpuCensus census{std::vector<int64_t>(world_size, visible_gpus()), std::vector<int64_t>(world_size)};
  std::iota(census.local_ranks.begin(), census.local_ranks.end(), 0);
  // One GPU may have no room for what all of the ranks hold.
  const bool on_gpus = uses_gpus(std::exchange(job.config.train.device, DeviceChoice::cpu), census);
  job.config.checkpoints.dry_run = true;
  job.config.checkpoints.handle_signals = false;
  try {
    return forecast_run(job, on_gpus);
  } catch (const c10::Error& error) {
    fail(Kind::failed, "{}", error.what_without_backtrace());
  }
}

}  // namespace

const EntryPoints cairn_trainer_entry_points{train, dry_run};

}  // namespace cairn::trainer
