#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "config/table.h"
#include "config/train_config.h"
#include "data/token_file.h"

namespace cairn::trainer {

/// Consecutive samples of a token file. The file's sample `i` is the `sequence_length` + 1 tokens from
/// `i * sequence_length` on: the inputs and, one further, the targets.
struct Dataset {
  TokenFile file;
  int64_t sequence_length = 0;
  int64_t first = 0;
  int64_t size = 0;

  /// The samples, one after another. They are numbered from `first`.
  std::vector<int64_t> read(std::span<const int64_t> samples) const;
};

struct Datasets {
  Dataset training;
  std::optional<Dataset> held_out;
};

/// Opens the data and checks that the run can use all of it. `root` gives errors their file and line.
Datasets open_datasets(const TrainConfig& config, const Table& root);

}  // namespace cairn::trainer
