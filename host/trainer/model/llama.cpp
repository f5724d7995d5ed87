// Llama: rotary positions, grouped-query attention, RMSNorm and a gated MLP.
#include "model/model.h"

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

/// Rotary positions for [batch, position, head, dimension]. As in transformers, dimension `i` pairs with
/// `i + half`, not with its neighbour. The tables cost next to nothing, so they are never kept or saved.
class Rotation {
 public:
  Rotation(const ModelConfig& config, const at::Tensor& hidden) {
    const at::TensorOptions exact = hidden.options().dtype(at::kFloat);
    const at::Tensor exponents = torch::arange(0, config.head_size, 2, exact) / config.head_size;
    const at::Tensor frequencies = at::pow(config.rope_theta, exponents).reciprocal();
    const at::Tensor angles = at::outer(torch::arange(hidden.size(1), exact), frequencies).unsqueeze(1);
    cos_ = angles.cos().to(hidden.scalar_type());
    sin_ = angles.sin().to(hidden.scalar_type());
  }

  at::Tensor operator()(const at::Tensor& heads) const {
    const auto halves = heads.chunk(2, 3);
    return at::cat({halves[0] * cos_ - halves[1] * sin_, halves[1] * cos_ + halves[0] * sin_}, 3);
  }

 private:
  at::Tensor cos_;
  at::Tensor sin_;
};

struct DecoderLayer {
  RmsNorm attention_norm;
  Linear query;
  Linear key;
  Linear value;
  Linear attention_out;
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
    final_norm_ = declare_norm(outer_, "model.norm");
    head_ = declare_head(tokens_, config.tie_embeddings);
  }

  at::Tensor embed(const at::Tensor& tokens) const override { return at::embedding(tokens_, tokens); }

  at::Tensor apply_block(size_t index, const at::Tensor& input) const override {
    const DecoderLayer& layer = layers_[index];
    const at::Tensor hidden = input + attend(layer, layer.attention_norm(input));
    const at::Tensor normed = layer.mlp_norm(hidden);
    return hidden + layer.down(at::silu(layer.gate(normed)) * layer.up(normed));
  }

  at::Tensor predict(const at::Tensor& hidden) const override { return at::linear(final_norm_(hidden), head_); }

 private:
  at::Tensor attend(const DecoderLayer& layer, const at::Tensor& input) const {
    const Rotation rotate(config_, input);
    const at::Tensor query = layer.query(input).unflatten(2, {config_.heads, config_.head_size});
    const at::Tensor key = layer.key(input).unflatten(2, {config_.kv_heads, config_.head_size});
    const at::Tensor value = layer.value(input).unflatten(2, {config_.kv_heads, config_.head_size});
    const double dropout = is_training() ? config_.attention_dropout : 0;
    return layer.attention_out(causal_attention(rotate(query), rotate(key), value, dropout));
  }

  RmsNorm declare_norm(std::vector<Parameter>& group, const std::string& name) {
    return {declare(group, name + ".weight", {config_.hidden_size}, kOnes), config_.norm_epsilon};
  }

  DecoderLayer declare_layer(std::vector<Parameter>& group, const std::string& prefix) {
    const auto projection = [&](const std::string& name, int64_t in, int64_t out, bool bias) {
      Linear made{declare(group, prefix + name + ".weight", {out, in}, kSmallRandom)};
      if (bias) made.bias = declare(group, prefix + name + ".bias", {out}, kZeros);
      return made;
    };
    const int64_t hidden = config_.hidden_size;
    const int64_t queries = config_.heads * config_.head_size;
    const int64_t keys = config_.kv_heads * config_.head_size;
    return {.attention_norm = declare_norm(group, prefix + ".input_layernorm"),
            .query = projection(".self_attn.q_proj", hidden, queries, config_.attention_bias),
            .key = projection(".self_attn.k_proj", hidden, keys, config_.attention_bias),
            .value = projection(".self_attn.v_proj", hidden, keys, config_.attention_bias),
            .attention_out = projection(".self_attn.o_proj", queries, hidden, config_.attention_bias),
            .mlp_norm = declare_norm(group, prefix + ".post_attention_layernorm"),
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
