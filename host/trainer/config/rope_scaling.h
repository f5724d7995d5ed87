#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace cairn::trainer {

class ConfigJson;
struct ModelConfig;

/// How a model slows its rotary positions, to reach beyond the length that it was first trained on. The fields have
/// the meanings that transformers gives them.
struct RopeScaling {
  enum class Kind : uint8_t { none, linear, llama3, yarn };

  Kind kind = Kind::none;
  double factor = 1;
  int64_t original_positions = 0;
  /// A pair of dimensions that turns fewer than `slow_turns` times over the original positions is slowed by `factor`.
  /// One that turns more than `fast_turns` times is left alone, and those between are blended. Not for `linear`.
  double slow_turns = 0;
  double fast_turns = 0;
  // YaRN only.
  double attention_factor = 1;
  bool truncate = true;

  /// All that it computes with, in words.
  std::string describe() const;
};

/// Fills in `rope_theta` and `rope_scaling`, for a model whose `max_positions` is known.
void read_rope(const ConfigJson& config, ModelConfig& model);

/// Writes them so that transformers 4 and 5 both read them. `config` holds the config.json that the model came from.
void write_rope(const ModelConfig& model, nlohmann::json& config);

}  // namespace cairn::trainer
