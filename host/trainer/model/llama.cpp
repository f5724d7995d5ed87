// Llama: rotary positions, grouped-query attention, RMSNorm and a gated MLP.
//
// Its variations are here too. Mistral adds a sliding window, and so may both Qwens. Qwen2 has biases on its queries,
// keys and values. Qwen3 normalizes each head of its queries and keys.
#include <algorithm>

#include "model/model.h"
#include "model/rotation.h"

namespace cairn::trainer {
namespace {

struct Linear {
  at::Tensor weight;
  std::optional<at::Tensor> bias;

  at::Tensor operator()(const at::Tensor& input) const { return at::linear(input, weight, bias); }
};

struct RmsNorm {
  at::Tensor weight;
  double epsilon = 0;

  at::Tensor operator()(const at::Tensor& input) const { return at::rms_norm(input, weight.sizes(), weight, epsilon); }
};

struct DecoderLayer {
  RmsNorm attention_norm;
  Linear query;
  Linear key;
  Linear value;
  Linear attention_out;
  std::optional<RmsNorm> query_norm;
  std::optional<RmsNorm> key_norm;
  RmsNorm mlp_norm;
  Linear gate;
  Linear up;
  Linear down;
};

class Llama final : public Model {
 public:
  explicit Llama(const ModelConfig& config) : config_(config) {
    tokens_ = declare(outer_, "model.embed_tokens.weight", {config.vocab_size, config.hidden_size}, kSmallRandom);
    for (int64_t index = 0; index < config.layers; ++index) {
      layers_.push_back(declare_layer(blocks_.emplace_back(), "model.layers." + std::to_string(index)));
    }
    final_norm_ = declare_norm(outer_, "model.norm", config.hidden_size);
    head_ = declare_head(tokens_, config.tie_embeddings);
  }

  at::Tensor embed(const at::Tensor& tokens) const override {
    return at::embedding(tokens_, tokens, config_.padding_token.value_or(-1));
  }

  at::Tensor apply_block(size_t index, const at::Tensor& input) const override {
    const DecoderLayer& layer = layers_[index];
    const int64_t window = config_.window_of(static_cast<int64_t>(index));
    const at::Tensor hidden = input + attend(layer, layer.attention_norm(input), window);
    const at::Tensor normed = layer.mlp_norm(hidden);
    return hidden + layer.down(at::silu(layer.gate(normed)) * layer.up(normed));
  }

  at::Tensor predict(const at::Tensor& hidden) const override { return at::linear(final_norm_(hidden), head_); }

  /// transformers lists a layer's two norms last. They are declared earlier, since the order of declaration lays out
  /// the shards, and so decides how sums are rounded.
  std::vector<at::Tensor> parameters_in_transformers_order() const override {
    std::vector<at::Tensor> ordered{tokens_};
    for (std::vector<Parameter> block : blocks_) {
      std::ranges::stable_partition(block,
                                    [](const Parameter& one) { return !one.name.ends_with("layernorm.weight"); });
      for (const Parameter& parameter : block) ordered.push_back(parameter.tensor);
    }
    ordered.insert(ordered.end(), {final_norm_.weight, head_});
    return ordered;
  }

 private:
  at::Tensor attend(const DecoderLayer& layer, const at::Tensor& input, int64_t window) const {
    const Rotation rotate(config_, input);
    at::Tensor query = layer.query(input).unflatten(2, {config_.heads, config_.head_size});
    at::Tensor key = layer.key(input).unflatten(2, {config_.kv_heads, config_.head_size});
    const at::Tensor value = layer.value(input).unflatten(2, {config_.kv_heads, config_.head_size});
    if (layer.query_norm) query = (*layer.query_norm)(query);
    if (layer.key_norm) key = (*layer.key_norm)(key);
    const double dropout = is_training() ? config_.attention_dropout : 0;
    return layer.attention_out(causal_attention(rotate(query), rotate(key), value, dropout, window));
  }

  RmsNorm declare_norm(std::vector<Parameter>& group, const std::string& name, int64_t size) {
    return {declare(group, name + ".weight", {size}, kOnes), config_.norm_epsilon};
  }

  DecoderLayer declare_layer(std::vector<Parameter>& group, const std::string& prefix) {
    const auto head_norm = [&](const std::string& name) -> std::optional<RmsNorm> {
      if (config_.architecture != Architecture::qwen3) return std::nullopt;
      return declare_norm(group, prefix + name, config_.head_size);
    };
    const auto projection = [&](const std::string& name, int64_t in, int64_t out, bool bias) {
      Linear made{declare(group, prefix + name + ".weight", {out, in}, kSmallRandom)};
      if (bias) made.bias = declare(group, prefix + name + ".bias", {out}, kZeros);
      return made;
    };
    const int64_t hidden = config_.hidden_size;
    const int64_t queries = config_.heads * config_.head_size;
    const int64_t keys = config_.kv_heads * config_.head_size;
    const bool input_bias = config_.attention_bias || config_.architecture == Architecture::qwen2;
    return {.attention_norm = declare_norm(group, prefix + ".input_layernorm", hidden),
            .query = projection(".self_attn.q_proj", hidden, queries, input_bias),
            .key = projection(".self_attn.k_proj", hidden, keys, input_bias),
            .value = projection(".self_attn.v_proj", hidden, keys, input_bias),
            .attention_out = projection(".self_attn.o_proj", queries, hidden, config_.attention_bias),
            .query_norm = head_norm(".self_attn.q_norm"),
            .key_norm = head_norm(".self_attn.k_norm"),
            .mlp_norm = declare_norm(group, prefix + ".post_attention_layernorm", hidden),
            .gate = projection(".mlp.gate_proj", hidden, config_.intermediate_size, config_.mlp_bias),
            .up = projection(".mlp.up_proj", hidden, config_.intermediate_size, config_.mlp_bias),
            .down = projection(".mlp.down_proj", config_.intermediate_size, hidden, config_.mlp_bias)};
  }

  ModelConfig config_;
  at::Tensor tokens_;
  std::vector<DecoderLayer> layers_;
  RmsNorm final_norm_;
  at::Tensor head_;
};

}  // namespace

std::shared_ptr<Model> make_llama(const ModelConfig& config) { return std::make_shared<Llama>(config); }

}  // namespace cairn::trainer
