#include "benchmarks/llama.h"

#include <fmt/format.h>

namespace cairn {
namespace {

constexpr int kLayers = 80;

struct Weight {
  std::string name;
  Shape shape;
  std::optional<int> split;
  int layer = 0;
};

/// Llama's 70B shapes, split as Megatron splits them.
std::vector<Weight> llama_70b() {
  std::vector<Weight> weights{{"model.embed_tokens.weight", {128256, 8192}, 0},
                              {"model.norm.weight", {8192}, {}, kLayers - 1},
                              {"lm_head.weight", {128256, 8192}, 0, kLayers - 1}};
  const std::vector<Weight> block{{"self_attn.q_proj", {8192, 8192}, 0}, {"self_attn.k_proj", {1024, 8192}, 0},
                                  {"self_attn.v_proj", {1024, 8192}, 0}, {"self_attn.o_proj", {8192, 8192}, 1},
                                  {"mlp.gate_proj", {28672, 8192}, 0},   {"mlp.up_proj", {28672, 8192}, 0},
                                  {"mlp.down_proj", {8192, 28672}, 1},   {"input_layernorm", {8192}},
                                  {"post_attention_layernorm", {8192}}};
  for (int layer = 0; layer < kLayers; ++layer) {
    for (const Weight& part : block) {
      weights.push_back({fmt::format("model.layers.{}.{}.weight", layer, part.name), part.shape, part.split, layer});
    }
  }
  return weights;
}

}  // namespace

std::vector<Declaration> llama_declarations(const Mesh& mesh, int stage) {
  std::vector<Declaration> declarations;
  for (const Weight& weight : llama_70b()) {
    if (weight.layer * mesh.pipeline / kLayers != stage) continue;
    for (const auto& [slot, role] :
         {std::pair("", Role::weight), {"master", Role::master}, {"exp_avg", Role::slot}, {"exp_avg_sq", Role::slot}}) {
      const TensorInfo info{"default",   weight.name, slot, role, role == Role::weight ? kBfloat16 : kFloat32,
                            weight.shape};
      declarations.push_back(
          {info, Rule::of({.shape = weight.shape, .split = weight.split, .flat = Placement::Flat{}}, info, mesh)});
    }
  }
  return declarations;
}

}  // namespace cairn
