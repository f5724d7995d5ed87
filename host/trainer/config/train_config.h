// All that `cairn train` reads from its TOML file. docs/config.md describes each key.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cairn/config.h"
#include "config/model_config.h"
#include "config/table.h"

namespace cairn::trainer {

enum class TokenFormat : uint8_t { bytes, uint16, uint32 };

struct DataConfig {
  std::filesystem::path path;
  TokenFormat format = TokenFormat::bytes;
  int64_t sequence_length = 64;
  int64_t batch_size = 16;  ///< over all ranks
  int64_t micro_batch_size = 16;
  bool shuffle = true;
  bool log_samples = false;
};

/// Each shards what the one before it does, and more: the optimizer's state, gradients, weights.
enum class Strategy : uint8_t { ddp, zero1, zero2, zero3 };

enum class Precision : uint8_t { fp32, bf16 };

enum class DeviceChoice : uint8_t { automatic, cpu, cuda };

struct LoopConfig {
  /// At least one is set. Training ends at whichever comes first.
  std::optional<int64_t> steps;
  std::optional<int64_t> epochs;
  Strategy strategy = Strategy::ddp;
  Precision precision = Precision::fp32;
  DeviceChoice device = DeviceChoice::automatic;
  bool deterministic = true;  ///< matters on GPUs alone
  std::optional<int64_t> threads;
  int64_t log_every = 10;
  std::vector<std::string> freeze;  ///< globs on the names of the parameters that are not trained
};

struct OptimizerConfig {
  double lr = 1e-3;
  double min_lr = 1e-4;
  int64_t warmup_steps = 0;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0.01;
  double max_grad_norm = 1;  ///< 0 turns clipping off
};

struct EvalConfig {
  /// The held-out data is this file, or else this fraction of the training file.
  std::filesystem::path path;
  double fraction = 0;
  int64_t max_samples = Table::kAnyInteger;
  int64_t every_steps = 0;
  int64_t every_epochs = 0;
};

struct TrainConfig {
  Config checkpoints;
  ModelConfig model;
  DataConfig data;
  LoopConfig train;
  OptimizerConfig optimizer;
  std::optional<EvalConfig> eval;
};

/// Throws a usage error, with the file and line, for whatever is wrong with the config itself.
TrainConfig read_train_config(const Table& root);

}  // namespace cairn::trainer
