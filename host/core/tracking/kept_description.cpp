#include "tracking/kept_description.h"

#include <unordered_map>

namespace cairn {
namespace {

std::optional<Outline> outline_into(Description& values, const std::string& name, const MakeOutline& make_outline) {
  ObjectDescriber describer(values, name);
  return make_outline(describer);
}

}  // namespace

std::optional<KeptDescription> KeptDescription::of(const std::string& name, const MakeOutline& make_outline,
                                                   const Description& description,
                                                   const std::vector<const void*>& ids) {
  Description quick{description.mesh, description.rank};
  const std::optional<Outline> outline = outline_into(quick, name, make_outline);
  const LocalState& state = description.state;
  if (!outline || quick.state.values != state.values || quick.state.rank_values != state.rank_values) {
    return std::nullopt;
  }
  std::unordered_map<const void*, size_t> positions;
  for (size_t position = 0; position < outline->ids.size(); ++position)
    positions.emplace(outline->ids[position], position);

  KeptDescription kept;
  kept.name_ = name;
  kept.tensors_.reserve(ids.size());
  for (size_t index = 0; index < ids.size(); ++index) {
    const auto found = positions.find(ids[index]);
    if (found == positions.end()) return std::nullopt;
    kept.tensors_.emplace_back(Tensor{state.tensors[index], found->second}).without_memory.memory.reset();
  }
  return kept;
}

bool KeptDescription::repeat(const MakeOutline& make_outline, Description& description) const {
  Description quick{description.mesh, description.rank};
  const std::optional<Outline> outline = outline_into(quick, name_, make_outline);
  if (!outline || !outline->unchanged) return false;
  LocalState& state = description.state;
  state.values.merge(quick.state.values);
  state.rank_values.merge(quick.state.rank_values);
  state.tensors.reserve(state.tensors.size() + tensors_.size());
  for (const auto& [without_memory, position] : tensors_) {
    LocalTensor& tensor = state.tensors.emplace_back(without_memory);
    if (!tensor.info.tied()) tensor.memory = outline->memory.at(position);
  }
  return true;
}

}  // namespace cairn
