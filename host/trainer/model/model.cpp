#include "model/model.h"

#include <ATen/CPUGeneratorImpl.h>

#include <span>

#include "base/text.h"
#include "data/seed.h"

namespace cairn::trainer {
namespace {

at::Tensor windowed_attention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value, double dropout,
                              int64_t window) {
  const int64_t length = query.size(1);
  const at::Tensor seen = torch::ones({length, length}, query.options().dtype(at::kBool)).tril().triu(1 - window);
  // The GPU kernel that takes a mask and saves memory needs as many heads of keys as of queries.
  const auto for_each_head = [&](const at::Tensor& shared) {
    return shared.unsqueeze(3).expand({-1, -1, -1, query.size(2) / shared.size(2), -1}).flatten(2, 3).transpose(1, 2);
  };
  const at::Tensor mixed =
      at::scaled_dot_product_attention(query.transpose(1, 2), for_each_head(key), for_each_head(value), seen, dropout);
  return mixed.transpose(1, 2).flatten(2);
}

}  // namespace

at::Tensor Parameter::initial_values(uint64_t seed) const {
  if (init.deviation == 0) return at::full(tensor.sizes(), init.mean, at::kFloat);
  const auto generator = at::make_generator<at::CPUGeneratorImpl>(derive_seed(seed, name));
  return at::empty(tensor.sizes(), at::kFloat).normal_(init.mean, init.deviation, generator);
}

at::Tensor Model::declare(std::vector<Parameter>& group, const std::string& name, at::IntArrayRef shape, Init init) {
  // One element stands in for them all: under ZeRO-3, no rank has room for the whole model.
  const at::Tensor placeholder = torch::zeros({}).expand(shape).detach();
  return group.emplace_back(Parameter{name, register_nested(name, placeholder), init}).tensor;
}

at::Tensor Model::declare_head(const at::Tensor& embedding, bool tied) {
  const std::string name = "lm_head.weight";
  return tied ? register_nested(name, embedding) : declare(outer_, name, embedding.sizes(), kSmallRandom);
}

at::Tensor Model::register_nested(const std::string& name, const at::Tensor& tensor) {
  const std::vector<std::string> path = split(name, '.');
  Module* owner = this;
  for (const std::string& step : std::span(path).first(path.size() - 1)) {
    const auto children = owner->named_children();
    owner = (children.contains(step) ? children[step] : owner->register_module(step, std::make_shared<Module>())).get();
  }
  return owner->register_parameter(path.back(), tensor);
}

at::Tensor causal_attention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value, double dropout,
                            int64_t window) {
  // A rank may have no samples in a pass, and not every GPU kernel for attention takes that.
  if (query.numel() == 0) return query.flatten(2);
  if (window > 0 && window < query.size(1)) return windowed_attention(query, key, value, dropout, window);
  const at::Tensor mixed = at::scaled_dot_product_attention(
      query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2), /*attn_mask=*/{}, dropout,
      /*is_causal=*/true, /*scale=*/{}, /*enable_gqa=*/key.size(2) != query.size(2));
  return mixed.transpose(1, 2).flatten(2);
}

}  // namespace cairn::trainer
