#include "conformance/samples.h"

namespace cairn {
namespace {

constexpr std::string_view kSampleSlot = "exp_avg";

}  // namespace

std::shared_ptr<const Catalog> place_on_mesh(const std::vector<TensorInfo>& weights, const Mesh& mesh) {
  std::vector<RankList> stages(mesh.pipeline);
  for (int rank = 0; rank < mesh.size(); ++rank) stages[mesh.coordinates(rank).pipeline].push_back(rank);
  std::vector<Catalog::Entry> entries;
  for (size_t i = 0; i < weights.size(); ++i) {
    TensorInfo info = weights[i];
    const auto stage = static_cast<Catalog::RankSet>(i % stages.size());
    Rule rule;
    if (!info.shape.empty()) rule.split = static_cast<int>(i % info.shape.size());
    entries.push_back({info, {{rule, stage}}});
    if (info.tied() || info.role != Role::weight) continue;
    info.role = Role::slot;
    info.slot = kSampleSlot;
    rule.flat = Placement::Flat{};
    entries.push_back({info, {{rule, stage}}});
  }
  return std::make_shared<Catalog>(mesh, stages, std::move(entries));
}

std::vector<TensorInfo> plain_tensors() {
  return {{.model = "default", .name = "embed.weight", .shape = {50, 12}},
          {.model = "default", .name = "head.weight", .shape = {50, 12}, .tied_to = "embed.weight"},
          {.model = "default", .name = "layer.weight", .dtype = kBfloat16, .shape = {12, 7}},
          {.model = "default", .name = "layer.bias", .shape = {7}},
          {.model = "default", .name = "norm.running_mean", .role = Role::buffer, .shape = {7}}};
}

std::vector<TensorInfo> odd_tensors() {
  std::vector<TensorInfo> tensors{{.model = "actor", .name = "scalar", .shape = {}},
                                  {.model = "actor", .name = "empty", .shape = {3, 0}},
                                  {.model = "actor", .name = "one", .shape = {1}},
                                  {.model = "actor", .name = "deep", .shape = {2, 3, 1, 5, 3}},
                                  {.model = "actor", .name = "../a \"name\"\\ with/é", .shape = {3}},
                                  {.model = "critic", .name = "one", .shape = {1}},
                                  {.model = "critic", .name = "longer than a block", .shape = {601, 503}},
                                  {.model = "critic", .name = "extra", .role = Role::other, .shape = {5}}};
  for (const auto& [dtype, name] : kDtypes) {
    tensors.push_back(
        {.model = "critic", .name = std::string(name), .role = Role::buffer, .dtype = dtype, .shape = {3, 3}});
  }
  return tensors;
}

std::vector<TensorInfo> tensors_with_long_names(size_t key_size) {
  const std::string model(kLongestPlainName, 'm');
  const std::string stem(key_size - tensor_key("1", kSampleSlot).size(), 'n');
  return {{.model = model, .name = stem + "1", .shape = {4, 3}},
          {.model = model, .name = stem + "2", .shape = {4, 3}},
          {.model = model, .name = stem + "3", .shape = {4, 3}, .tied_to = stem + "1"}};
}

}  // namespace cairn
