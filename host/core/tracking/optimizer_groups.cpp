#include "tracking/optimizer_groups.h"

#include <algorithm>

#include "base/text.h"

namespace cairn {
namespace {

// A group's values are "MODEL/cairn.group/FIRST_PARAMETER" followed by this, or by "/" and a hyperparameter.
constexpr const char* kGroupMembers = "/parameters";
constexpr const char* kConfiguredPrefix = "configured_";

/// Python writes a weight decay of 0 as an integer, where C++ has a double.
Value as_comparable(const Value& value) {
  const auto* integer = std::get_if<int64_t>(&value);
  return integer != nullptr ? Value(static_cast<double>(*integer)) : value;
}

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
  if (TrackedOptimizer* optimizer = model_.description().optimizer()) {
    optimizer->parameters.insert(optimizer->parameters.end(), parameters.begin(), parameters.end());
    optimizer->groups.push_back(parameters.size());
    for (const Hyperparameter& one : hyperparameters) optimizer->settings.emplace(one.name, one.current);
  }
  // A front end that keeps the names from save to save keeps them sorted.
  if (!std::ranges::is_sorted(parameters)) std::ranges::sort(parameters);
  Values& values = model_.description().state.values;
  const std::string group = prefix_ + parameters.at(0);
  values[group + kGroupMembers] = join(parameters, "\n");
  for (const auto& [name, current, configured] : hyperparameters) {
    values[(group + "/").append(name)] = current;
    if (configured) values[(group + "/" + kConfiguredPrefix).append(name)] = *configured;
  }
  return values_to_restore(stored_values(std::move(parameters)), hyperparameters);
}

Values OptimizerGroups::stored_values(std::vector<std::string> parameters) const {
  if (stored_groups_.empty()) return {};
  std::ranges::sort(parameters);
  for (const std::string& name : parameters) {
    const auto group = stored_groups_.find(model_.stored_name(name));
    if (group == stored_groups_.end()) continue;
    Values values = values_under(model_.description().stored->values, group->second + "/");
    values.erase(std::string(kGroupMembers).substr(1));
    return values;
  }
  return {};
}

Values OptimizerGroups::values_to_restore(const Values& stored,
                                          const std::vector<Hyperparameter>& hyperparameters) const {
  Values restored;
  for (const auto& [name, current, configured] : hyperparameters) {
    const auto before = stored.find(kConfiguredPrefix + name);
    if (configured && before != stored.end() && as_comparable(before->second) != as_comparable(*configured)) {
      model_.values().log_change(name, before->second, *configured);
    } else if (const auto value = stored.find(name); value != stored.end()) {
      restored[name] = value->second;
    }
  }
  return restored;
}

}  // namespace cairn
