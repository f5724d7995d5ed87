#include "tracking/optimizer_groups.h"

#include <algorithm>

#include "base/text.h"

namespace cairn {
namespace {

// A group's values are "MODEL/cairn.group/FIRST_PARAMETER" followed by one of these, or by "/" and a hyperparameter.
constexpr const char* kGroupMembers = "/parameters";
constexpr const char* kConfiguredPrefix = "/configured_";

}  // namespace

OptimizerGroups::OptimizerGroups(ObjectDescriber& model) : model_(model), prefix_(model.values().key("cairn.group/")) {
  if (!model.description().loading()) return;
  for (const auto& [key, value] : model.description().stored->values) {
    if (!key.starts_with(prefix_) || !key.ends_with(kGroupMembers)) continue;
    const std::string group = key.substr(0, key.rfind(kGroupMembers));
    for (const std::string& name : split(std::get<std::string>(value), '\n')) stored_groups_[name] = group;
  }
}

Values OptimizerGroups::describe(std::vector<std::string> parameters,
                                 const std::vector<Hyperparameter>& hyperparameters) {
  std::ranges::sort(parameters);
  Values& values = model_.description().state.values;
  const std::string group = prefix_ + parameters.at(0);
  values[group + kGroupMembers] = join(parameters, "\n");
  for (const auto& [name, current, configured] : hyperparameters) {
    values[(group + "/").append(name)] = current;
    values[(group + kConfiguredPrefix).append(name)] = configured;
  }

  if (stored_groups_.empty()) return {};
  for (const std::string& name : parameters) {
    const auto stored = stored_groups_.find(model_.stored_name(name));
    if (stored != stored_groups_.end()) return values_to_restore(stored->second, hyperparameters);
  }
  return {};
}

Values OptimizerGroups::values_to_restore(const std::string& stored_group,
                                          const std::vector<Hyperparameter>& hyperparameters) const {
  const Values& stored = model_.description().stored->values;
  Values restored;
  for (const auto& [name, current, configured] : hyperparameters) {
    const auto before = stored.find((stored_group + kConfiguredPrefix).append(name));
    if (before == stored.end()) continue;
    if (before->second == configured) {
      restored[name] = stored.at((stored_group + "/").append(name));
    } else {
      model_.values().log_change(name, before->second, configured);
    }
  }
  return restored;
}

}  // namespace cairn
