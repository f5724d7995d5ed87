#include "foreign/stored_optimizer.h"

#include <algorithm>

#include "base/text.h"

namespace cairn {
namespace {

StoredOptimizer::Items items_of(const Node* dict) {
  StoredOptimizer::Items items;
  if (dict == nullptr) return items;
  for (const Node& child : dict->children) items.emplace(child.key, &child);
  return items;
}

bool is_group(const Node& node) {
  const Node* parameters = node.find("params");
  return parameters != nullptr && parameters->type == Node::Type::list &&
         std::ranges::all_of(parameters->children, [](const Node& id) {
           return id.get<int64_t>() != nullptr || id.get<std::string>() != nullptr;
         });
}

/// {"state": {ID: {...}}, "param_groups": [{"params": [ID, ...], ...}]}. An id is a number, or with DCP a name.
std::optional<StoredOptimizer> from_state_dict(const Node& node) {
  const Node* groups = node.find("param_groups");
  if (groups == nullptr || groups->children.empty() || !std::ranges::all_of(groups->children, is_group))
    return std::nullopt;
  StoredOptimizer optimizer{.node = &node, .has_positions = true};
  StoredOptimizer::Items states = items_of(node.find("state"));
  for (const Node& stored : groups->children) {
    StoredOptimizer::Group group{.settings = items_of(&stored)};
    const std::vector<Node>& ids = stored.find("params")->children;
    const Node* names = stored.find("param_names");
    for (size_t index = 0; index < ids.size(); ++index) {
      const auto* name = ids[index].get<std::string>();
      const auto state = states.extract(name != nullptr ? *name : std::to_string(*ids[index].get<int64_t>()));
      if (name != nullptr) optimizer.has_positions = false;
      if (name == nullptr && names != nullptr && index < names->children.size())
        name = names->children[index].get<std::string>();
      group.parameters.push_back({name != nullptr ? *name : "", items_of(state ? state.mapped() : nullptr)});
    }
    group.settings.erase("params");
    group.settings.erase("param_names");
    if (!ids.empty()) optimizer.groups.push_back(std::move(group));
  }
  for (const auto& [key, state] : states) optimizer.strays.push_back(state);
  return optimizer.groups.empty() ? std::nullopt : std::optional(std::move(optimizer));
}

/// {"state.NAME.exp_avg": ..., "param_groups.NAME.lr": ...}, which DCP's flatten_optimizer_state_dict makes. It no
/// longer says which parameters shared a group, so each gets its own.
std::optional<StoredOptimizer> from_flattened(const Node& node) {
  std::map<std::string, StoredOptimizer::Group> groups;
  for (const Node& child : node.children) {
    const size_t first = child.key.find('.');
    const size_t last = child.key.rfind('.');
    const std::string kind = child.key.substr(0, first);
    if (first == last || (kind != "state" && kind != "param_groups")) return std::nullopt;
    const std::string name = child.key.substr(first + 1, last - first - 1);
    StoredOptimizer::Group& group = groups.try_emplace(name, StoredOptimizer::Group{{{name}}}).first->second;
    (kind == "state" ? group.parameters[0].state : group.settings)[child.key.substr(last + 1)] = &child;
  }
  StoredOptimizer optimizer{.node = &node};
  for (auto& [name, group] : groups) {
    group.settings.erase("param_names");
    optimizer.groups.push_back(std::move(group));
  }
  const bool has_settings =
      std::ranges::any_of(optimizer.groups, [](const auto& group) { return !group.settings.empty(); });
  return has_settings ? std::optional(std::move(optimizer)) : std::nullopt;
}

void collect_optimizers(const Node& node, std::vector<StoredOptimizer>& found) {
  std::optional<StoredOptimizer> optimizer = from_state_dict(node);
  if (!optimizer) optimizer = from_flattened(node);
  if (optimizer) return found.push_back(std::move(*optimizer));
  for (const Node& child : node.children) collect_optimizers(child, found);
}

}  // namespace

std::vector<const StoredOptimizer::Parameter*> StoredOptimizer::parameters() const {
  std::vector<const Parameter*> all;
  for (const Group& group : groups) {
    for (const Parameter& parameter : group.parameters) all.push_back(&parameter);
  }
  return all;
}

bool StoredOptimizer::has_names() const {
  return std::ranges::none_of(parameters(), [](const Parameter* parameter) { return parameter->name.empty(); });
}

std::string StoredOptimizer::title() const { return node->path.empty() ? "the stored one" : "'" + node->path + "'"; }

std::vector<StoredOptimizer> find_optimizers(const Node& top) {
  std::vector<StoredOptimizer> found;
  collect_optimizers(top, found);
  return found;
}

}  // namespace cairn
