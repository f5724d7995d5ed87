#include "config/rope_scaling.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "config/config_json.h"
#include "config/model_config.h"

namespace cairn::trainer {
namespace {

using Json = nlohmann::json;
using RopeKind = RopeScaling::Kind;

constexpr std::array<const char*, 4> kRopeTypes{"default", "linear", "llama3", "yarn"};
constexpr const char* kOriginalPositions = "original_max_position_embeddings";

const char* rope_type_of(RopeKind kind) { return kRopeTypes.at(static_cast<size_t>(kind)); }

/// The object that describes RoPE. Where a config has both spellings, transformers takes the older one.
std::string rope_key(const Json& config) {
  return config.value("rope_scaling", Json()).empty() ? "rope_parameters" : "rope_scaling";
}

RopeKind read_rope_kind(const ConfigJson& config, const std::string& rope) {
  const Json fields = config.find(rope, Json::object());
  if (!fields.is_object()) config.reject(rope, "must be an object");
  if (std::ranges::any_of(fields, &Json::is_object)) {
    config.reject(rope, "is unsupported. The trainer has one RoPE for all layers.");
  }
  const std::string key = rope + (fields.contains("rope_type") ? "/rope_type" : "/type");
  config.require(key, kRopeTypes, "RoPE type");
  const std::string type = config.find(key, kRopeTypes[0]);
  return static_cast<RopeKind>(std::ranges::find(kRopeTypes, type) - kRopeTypes.begin());
}

double read_positive(const ConfigJson& config, const std::string& key) {
  const Json value = config.find(key);
  if (!value.is_number() || value <= 0) config.reject(key, "must be a number above 0");
  return value;
}

void read_llama3(const ConfigJson& config, const std::string& rope, RopeScaling& scaling) {
  scaling.slow_turns = read_positive(config, rope + "/low_freq_factor");
  scaling.fast_turns = read_positive(config, rope + "/high_freq_factor");
  if (scaling.fast_turns <= scaling.slow_turns) {
    config.reject(rope + "/high_freq_factor", "must be more than low_freq_factor");
  }
}

void read_yarn(const ConfigJson& config, const std::string& rope, RopeScaling& scaling) {
  // transformers takes 0 for "not set" in these.
  const auto number = [&](const std::string& name, double fallback) {
    const double value = config.number(rope + "/" + name, 0);
    return value == 0 ? fallback : value;
  };
  scaling.slow_turns = number("beta_slow", 1);
  scaling.fast_turns = number("beta_fast", 32);
  scaling.truncate = config.flag(rope + "/truncate", !config.is_null(rope + "/truncate"));

  const auto gain = [&](double weight) { return 0.1 * weight * std::log(std::max(scaling.factor, 1.0)) + 1; };
  const double mscale = number("mscale", 0);
  const double mscale_all_dim = number("mscale_all_dim", 0);
  const double usual = mscale > 0 && mscale_all_dim > 0 ? gain(mscale) / gain(mscale_all_dim) : gain(1);
  scaling.attention_factor = config.number(rope + "/attention_factor", usual);
}

RopeScaling read_rope_scaling(const ConfigJson& config, const std::string& rope, int64_t max_positions) {
  RopeScaling scaling{.kind = read_rope_kind(config, rope)};
  if (scaling.kind == RopeKind::none) return scaling;
  if (scaling.kind != RopeKind::linear) {
    scaling.original_positions =
        config.size(kOriginalPositions, config.size(rope + "/" + kOriginalPositions, max_positions));
  }
  scaling.factor = scaling.kind == RopeKind::yarn && config.is_null(rope + "/factor")
                       ? static_cast<double>(max_positions) / static_cast<double>(scaling.original_positions)
                       : read_positive(config, rope + "/factor");
  if (scaling.kind == RopeKind::llama3) read_llama3(config, rope, scaling);
  if (scaling.kind == RopeKind::yarn) read_yarn(config, rope, scaling);
  return scaling;
}

/// The base model's own fields, with those that transformers 4 cannot do without.
Json scaling_fields(const ModelConfig& model, const Json& config) {
  const RopeScaling& scaling = model.rope_scaling;
  Json fields = config.at(rope_key(config));
  fields.erase("rope_theta");
  fields["factor"] = scaling.factor;
  if (scaling.kind == RopeKind::llama3 || (scaling.kind == RopeKind::yarn && config.contains(kOriginalPositions))) {
    fields[kOriginalPositions] = scaling.original_positions;
  }
  return fields;
}

}  // namespace

std::string RopeScaling::describe() const {
  if (kind == Kind::none) return "none";
  std::string text = fmt::format("{} by {}", rope_type_of(kind), factor);
  if (kind == Kind::linear) return text;
  text += fmt::format(" (from {} positions, blended from {} to {} turns", original_positions, slow_turns, fast_turns);
  // The attention factor comes from a logarithm, whose last bit may differ between machines.
  if (kind == Kind::yarn) text += fmt::format(", attention factor {:.9g}, truncate {}", attention_factor, truncate);
  return text + ")";
}

void read_rope(const ConfigJson& config, ModelConfig& model) {
  const std::string rope = rope_key(config.json());
  model.rope_scaling = read_rope_scaling(config, rope, model.max_positions);
  for (const std::string& place : {std::string(), rope + "/"}) {
    config.require(place + "partial_rotary_factor", {1}, "share of rotary dimensions");
  }
  const std::string theta = config.find(rope + "/rope_theta").is_null() ? "rope_theta" : rope + "/rope_theta";
  model.rope_theta = config.number(theta, 10000);
  if (model.rope_scaling.kind == RopeKind::yarn && model.rope_theta <= 1) config.reject(theta, "must be more than 1");
}

void write_rope(const ModelConfig& model, Json& config) {
  const bool is_scaled = model.rope_scaling.kind != RopeKind::none;
  Json fields = is_scaled ? scaling_fields(model, config) : Json::object();
  fields["rope_type"] = rope_type_of(model.rope_scaling.kind);
  // transformers 4 reads only these two. Without them, it silently takes plain RoPE with a theta of 10000.
  if (is_scaled) config["rope_scaling"] = fields;
  config["rope_theta"] = model.rope_theta;

  fields["rope_theta"] = model.rope_theta;
  config["rope_parameters"] = fields;
}

}  // namespace cairn::trainer
