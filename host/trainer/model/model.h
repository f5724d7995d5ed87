#pragma once

#include <torch/nn/module.h>
#include <torch/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "config/model_config.h"

namespace cairn::trainer {

/// A parameter starts out normally distributed.
struct Init {
  double mean = 0;
  double deviation = 0;
};
inline constexpr Init kZeros{};
inline constexpr Init kOnes{.mean = 1};
inline constexpr Init kSmallRandom{.deviation = 0.02};

struct Parameter {
  std::string name;
  at::Tensor tensor;
  Init init;

  /// In fp32. Depends on `seed` and the name alone, so every rank of any layout draws the same.
  at::Tensor initial_values(uint64_t seed) const;
};

/// A decoder-only transformer, with the parameter names and layouts that transformers gives it.
///
/// It is computed in stages, so that the caller can bring in and let go of one block at a time. Its
/// parameters have a shape but no memory until a ParallelModel gives them some.
class Model : public torch::nn::Module {
 public:
  /// From token ids [batch, position] to hidden states [batch, position, hidden].
  virtual at::Tensor embed(const at::Tensor& tokens) const = 0;
  virtual at::Tensor apply_block(size_t index, const at::Tensor& hidden) const = 0;
  /// From hidden states to logits [batch, position, vocabulary].
  virtual at::Tensor predict(const at::Tensor& hidden) const = 0;

  /// What embed() and predict() use. They share a list because they may share a tensor.
  const std::vector<Parameter>& outer_parameters() const { return outer_; }
  const std::vector<std::vector<Parameter>>& block_parameters() const { return blocks_; }
  /// As transformers' `parameters()` lists them, except that a tied head comes again at the end.
  virtual std::vector<at::Tensor> parameters_in_transformers_order() const { return parameters(); }

 protected:
  /// Registers a parameter under its dotted name, and adds it to `group`.
  at::Tensor declare(std::vector<Parameter>& group, const std::string& name, at::IntArrayRef shape, Init init);
  /// The weight of the head: `embedding` itself if they are tied.
  at::Tensor declare_head(const at::Tensor& embedding, bool tied);

  std::vector<Parameter> outer_;
  std::vector<std::vector<Parameter>> blocks_;

 private:
  at::Tensor register_nested(const std::string& name, const at::Tensor& tensor);
};

/// Causal self-attention over [batch, position, head, dimension]. Keys and values may have fewer heads
/// than queries. A position sees the last `window` positions, its own included, or all if that is 0.
/// Gives [batch, position, head * dimension].
at::Tensor causal_attention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value, double dropout,
                            int64_t window = 0);

std::shared_ptr<Model> make_gpt2(const ModelConfig& config);
std::shared_ptr<Model> make_llama(const ModelConfig& config);

inline std::shared_ptr<Model> make_model(const ModelConfig& config) {
  return config.architecture == Architecture::gpt2 ? make_gpt2(config) : make_llama(config);
}

}  // namespace cairn::trainer
