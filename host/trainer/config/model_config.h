#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "config/table.h"
#include "store/store.h"

namespace cairn::trainer {

enum class Architecture : uint8_t { gpt2, llama };

/// The largest size of any one dimension, which keeps products of sizes far from overflowing.
inline constexpr int64_t kLargestDimension = int64_t{1} << 24;

inline constexpr int64_t kByteVocabulary = 256;
/// What the model is tracked as.
inline constexpr const char* kModelName = "default";

struct ModelConfig {
  std::filesystem::path from;  ///< the model folder or checkpoint to start from; empty to start from scratch
  std::string config_json;     ///< that folder's
  Architecture architecture = Architecture::llama;
  int64_t vocab_size = 0;
  int64_t max_positions = 0;
  int64_t layers = 0;
  int64_t hidden_size = 0;
  int64_t intermediate_size = 0;
  int64_t heads = 0;
  int64_t kv_heads = 0;
  int64_t head_size = 0;
  bool tie_embeddings = true;
  double norm_epsilon = 1e-5;
  double attention_dropout = 0;
  // GPT-2 only.
  double embedding_dropout = 0;
  double residual_dropout = 0;
  // Llama only.
  double rope_theta = 10000;
  bool attention_bias = false;
  bool mlp_bias = false;
};

/// Reads `[model]`. A new model has `sequence_length` positions unless the table says otherwise.
ModelConfig read_model_config(const Table& table, int64_t sequence_length, Store& store);

}  // namespace cairn::trainer
