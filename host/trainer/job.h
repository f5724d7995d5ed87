#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "config/train_config.h"
#include "data/dataset.h"

namespace cairn::trainer {

/// All that a run is given, checked as far as one process can check it by itself.
struct Job {
  TrainConfig config;
  Datasets data;
  std::optional<int64_t> stop_after;
  std::string data_fingerprint;  ///< of the training file, which takes a pass over all of it

  /// Each override is "KEY=VALUE". Bad input is a usage error.
  static Job load(const std::filesystem::path& config_file, const std::vector<std::string>& overrides,
                  std::optional<int64_t> stop_after);

  /// Refuses more ranks than a batch has samples.
  void check_world_size(int world_size) const;
};

}  // namespace cairn::trainer
