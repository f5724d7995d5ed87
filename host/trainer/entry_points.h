// All of the trainer that needs LibTorch. It is a library that the program loads only to train, since loading
// LibTorch takes far longer than most commands do.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "cairn/progress.h"
#include "job.h"

namespace cairn::trainer {

/// What a run would do.
struct Forecast {
  std::filesystem::path dir;
  int64_t parameters = 0;
  bool on_gpus = false;
  Start start;
  int64_t end_step = 0;
  std::vector<SaveStats> saves;
};

struct EntryPoints {
  /// Trains as the rank that the environment names, or alone, and gives the exit status.
  int (*train)(const Job& job);
  /// Goes through the run in this one process, but computes no step and changes nothing on disk.
  Forecast (*dry_run)(Job job, int world_size);
};

extern "C" const EntryPoints cairn_trainer_entry_points;

}  // namespace cairn::trainer
