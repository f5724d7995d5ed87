#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "config/rope_scaling.h"
#include "config/table.h"
#include "store/store.h"

namespace cairn::trainer {

/// All but GPT-2 are variations of Llama.
enum class Architecture : uint8_t { gpt2, llama, mistral, qwen2, qwen3 };

/// As `model.architecture` and the `model_type` of a config.json spell them.
inline const std::vector<std::string> kArchitectureNames{"gpt2", "llama", "mistral", "qwen2", "qwen3"};

inline const std::string& name_of(Architecture architecture) {
  return kArchitectureNames.at(static_cast<size_t>(architecture));
}

constexpr bool is_qwen(Architecture architecture) {
  return architecture == Architecture::qwen2 || architecture == Architecture::qwen3;
}

/// The largest size of any one dimension, which keeps products of sizes far from overflowing.
inline constexpr int64_t kLargestDimension = int64_t{1} << 24;

inline constexpr int64_t kByteVocabulary = 256;
/// What the model is tracked as.
inline constexpr const char* kModelName = "default";

struct ModelConfig {
  std::filesystem::path from;  ///< the model or checkpoint to start from; empty to start from scratch
  std::string config_json;     ///< the one that came with it; empty if `[model]` describes the model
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
  // Llama and its variations only.
  double rope_theta = 10000;
  RopeScaling rope_scaling;
  bool attention_bias = false;  ///< on all four projections; Qwen2 has three biases without it
  bool mlp_bias = false;
  int64_t sliding_window = 0;            ///< how many positions a token sees, its own included; 0 for all
  std::set<int64_t> unwindowed_layers;   ///< these see all positions even so
  std::optional<int64_t> padding_token;  ///< whose embedding gets no gradient from being looked up

  int64_t window_of(int64_t layer) const { return unwindowed_layers.contains(layer) ? 0 : sliding_window; }
  /// The window of every layer, in words.
  std::string describe_window() const;
};

/// Reads `[model]`. A new model has `sequence_length` positions unless the table says otherwise.
ModelConfig read_model_config(const Table& table, int64_t sequence_length, Store& store);

}  // namespace cairn::trainer
