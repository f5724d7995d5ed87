// GPT-2: learned positions, LayerNorm and a GELU MLP.
#include <cmath>

#include "model/model.h"

namespace cairn::trainer {
namespace {

/// The weight is [in, out], the transpose of a torch::nn::Linear's, because that is how GPT-2 is stored.
struct Projection {
  at::Tensor weight;
  at::Tensor bias;

  at::Tensor operator()(const at::Tensor& input) const { return at::linear(input, weight.t(), bias); }
};

struct LayerNorm {
  at::Tensor weight;
  at::Tensor bias;
  double epsilon = 0;

  at::Tensor operator()(const at::Tensor& input) const {
    return at::layer_norm(input, weight.sizes(), weight, bias, epsilon);
  }
};

struct Layer {
  LayerNorm attention_norm;
  Projection query_key_value;
  Projection attention_out;
  LayerNorm mlp_norm;
  Projection up;
  Projection down;
};

class Gpt2 final : public Model {
 public:
  explicit Gpt2(const ModelConfig& config) : config_(config) {
    tokens_ = declare(outer_, "transformer.wte.weight", {config.vocab_size, config.hidden_size}, kSmallRandom);
    positions_ = declare(outer_, "transformer.wpe.weight", {config.max_positions, config.hidden_size}, kSmallRandom);
    for (int64_t index = 0; index < config.layers; ++index) {
      layers_.push_back(declare_layer(blocks_.emplace_back(), "transformer.h." + std::to_string(index)));
    }
    final_norm_ = declare_norm(outer_, "transformer.ln_f");
    head_ = declare_head(tokens_, config.tie_embeddings);
  }

  at::Tensor embed(const at::Tensor& tokens) const override {
    const at::Tensor hidden = at::embedding(tokens_, tokens) + positions_.narrow(0, 0, tokens.size(1));
    return at::dropout(hidden, config_.embedding_dropout, is_training());
  }

  at::Tensor apply_block(size_t index, const at::Tensor& input) const override {
    const Layer& layer = layers_[index];
    const at::Tensor hidden = input + drop(attend(layer, layer.attention_norm(input)));
    return hidden + drop(layer.down(at::gelu(layer.up(layer.mlp_norm(hidden)), "tanh")));
  }

  at::Tensor predict(const at::Tensor& hidden) const override { return at::linear(final_norm_(hidden), head_); }

 private:
  at::Tensor attend(const Layer& layer, const at::Tensor& input) const {
    const auto parts = layer.query_key_value(input).unflatten(2, {3, config_.heads, config_.head_size}).unbind(2);
    const double dropout = is_training() ? config_.attention_dropout : 0;
    return layer.attention_out(causal_attention(parts[0], parts[1], parts[2], dropout));
  }

  at::Tensor drop(const at::Tensor& branch) const {
    return at::dropout(branch, config_.residual_dropout, is_training());
  }

  LayerNorm declare_norm(std::vector<Parameter>& group, const std::string& name) {
    return {declare(group, name + ".weight", {config_.hidden_size}, kOnes),
            declare(group, name + ".bias", {config_.hidden_size}, kZeros), config_.norm_epsilon};
  }

  Layer declare_layer(std::vector<Parameter>& group, const std::string& prefix) {
    const auto projection = [&](const std::string& name, int64_t in, int64_t out, Init init) {
      return Projection{declare(group, prefix + name + ".weight", {in, out}, init),
                        declare(group, prefix + name + ".bias", {out}, kZeros)};
    };
    // What adds to the residual stream starts smaller, so that the stream does not grow with depth.
    const Init residual{.deviation = kSmallRandom.deviation / std::sqrt(2 * static_cast<double>(config_.layers))};
    const int64_t hidden = config_.hidden_size;
    return {.attention_norm = declare_norm(group, prefix + ".ln_1"),
            .query_key_value = projection(".attn.c_attn", hidden, 3 * hidden, kSmallRandom),
            .attention_out = projection(".attn.c_proj", hidden, hidden, residual),
            .mlp_norm = declare_norm(group, prefix + ".ln_2"),
            .up = projection(".mlp.c_fc", hidden, config_.intermediate_size, kSmallRandom),
            .down = projection(".mlp.c_proj", config_.intermediate_size, hidden, residual)};
  }

  ModelConfig config_;
  at::Tensor tokens_;
  at::Tensor positions_;
  std::vector<Layer> layers_;
  LayerNorm final_norm_;
  at::Tensor head_;
};

}  // namespace

std::shared_ptr<Model> make_gpt2(const ModelConfig& config) { return std::make_shared<Gpt2>(config); }

}  // namespace cairn::trainer
