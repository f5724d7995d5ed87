#include "foreign/objects.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "base/text.h"

namespace cairn {
namespace {

using Keys = std::set<std::string>;

const Node* node_named(const Node& top, const std::string& name) {
  const Node* node = top.find(name);
  return node != nullptr ? node : top.find(name + "_state_dict");
}

bool is_tensor(const Node& node) { return node.type == Node::Type::tensor; }

void add_stored_model(Translation& translation, const std::string& stored, const std::string& model) {
  const Catalog& catalog = translation.contents().catalog();
  for (size_t tensor = 0; tensor < catalog.size(); ++tensor) {
    const TensorInfo& info = catalog[tensor];
    // Extra state is no weight, even where it is a tensor.
    if (info.model == stored && is_model_state(info.role) && !info.name.ends_with("_extra_state"))
      translation.add_tensor(tensor, {.model = model, .name = info.name, .role = info.role});
  }
}

/// Private keys, and "verbose", come and go with PyTorch's versions.
void add_key(Keys& keys, const std::string& key) {
  if (!key.starts_with('_') && key != "verbose") keys.insert(key);
}

Keys keys_of(const Node& dict) {
  Keys keys;
  for (const Node& child : dict.children) add_key(keys, child.key);
  return keys;
}

/// Nothing unless the tracked object's state is a dict.
std::optional<Keys> keys_of(const Value& state) {
  const Json json = Json::parse(std::get<std::string>(state), nullptr, /*allow_exceptions=*/false);
  const char* const tag = json.contains("dict") ? "dict" : "ordered_dict";
  if (!json.contains(tag)) return std::nullopt;
  Keys keys;
  for (const Json& pair : json[tag]) add_key(keys, pair[0].is_string() ? pair[0].get<std::string>() : pair[0].dump());
  return keys;
}

/// Null unless there is just one, at the top or in a list or dict there.
const Node* only_dict_with(const Translation& translation, const Keys& keys) {
  std::vector<const Node*> found;
  const auto consider = [&](const Node& node) {
    if (node.type == Node::Type::dict && !translation.is_taken(node) && keys_of(node) == keys) found.push_back(&node);
  };
  for (const Node& child : translation.contents().top().children) {
    if (translation.is_taken(child)) continue;
    consider(child);
    std::ranges::for_each(child.children, consider);
  }
  return found.size() == 1 && !keys.empty() ? found[0] : nullptr;
}

/// Why the node cannot be the state of an object whose state has these keys.
std::optional<std::string> objection_to(const Node& node, const std::optional<Keys>& keys) {
  if (const Node* opaque = node.search([](const Node& one) { return one.type == Node::Type::opaque; }))
    return fmt::format("'{}' is a {}, which Cairn does not read", opaque->path, std::get<std::string>(opaque->plain));
  if (!keys) return std::nullopt;
  if (node.type != Node::Type::dict) return fmt::format("'{}' is no dict", node.path);
  const Keys stored = keys_of(node);
  std::vector<std::string> only_stored;
  std::vector<std::string> only_tracked;
  std::ranges::set_difference(stored, *keys, std::back_inserter(only_stored));
  std::ranges::set_difference(*keys, stored, std::back_inserter(only_tracked));
  if (only_stored.empty() || only_tracked.empty()) return std::nullopt;
  return fmt::format("'{}' is of another kind, since it has {} in place of {}", node.path, join_some(only_stored),
                     join_some(only_tracked));
}

class ObjectFinder {
 public:
  ObjectFinder(Translation& translation, Values& rank_values, std::vector<std::string>& problems)
      : translation_(translation), rank_values_(rank_values), problems_(problems) {}

  void add_state(const std::string& object, const std::string& key, const std::string& prefix, const Node& node,
                 const std::optional<Keys>& keys) {
    if (const std::optional<std::string> objection = objection_to(node, keys)) {
      translation_.take(node);
      return problems_.push_back(fmt::format("{}/{} cannot be restored: {}", object, key, *objection));
    }
    rank_values_[object + "/" + key] = translation_.add_nested(node, prefix, [&](const std::string& name) {
      return TensorInfo{.model = object, .name = name, .role = Role::other};
    });
  }

  /// It lies among the model's weights, under a key that may have a wrapper's prefix.
  void add_extra_state(const std::string& model, const std::string& name) {
    std::vector<const Node*> found;
    translation_.contents().top().search([&](const Node& node) {
      if (node.key == name || node.key == "module." + name || node.key == "_orig_mod." + name) found.push_back(&node);
      return false;
    });
    if (found.size() == 1)
      add_state(model, "cairn.extra/" + name, "cairn.extra." + name + ".", *found[0], std::nullopt);
  }

 private:
  Translation& translation_;
  Values& rank_values_;
  std::vector<std::string>& problems_;
};

}  // namespace

void add_models(Translation& translation, const std::vector<std::string>& models) {
  const Catalog& catalog = translation.contents().catalog();
  std::vector<std::string> stored = models_with_weights(catalog);
  std::vector<std::string> unmatched;
  for (const std::string& model : models) {
    const Node* node = node_named(translation.contents().top(), model);
    const Node* tensor = node != nullptr && node->type == Node::Type::dict ? node->search(is_tensor) : nullptr;
    if (std::erase(stored, model) > 0) {
      add_stored_model(translation, model, model);
    } else if (tensor == nullptr) {
      unmatched.push_back(model);
    } else if (const TensorInfo& first = catalog[tensor->tensor]; is_model_state(first.role)) {
      std::erase(stored, first.model);
      add_stored_model(translation, first.model, model);
    } else {
      for (const Node& child : node->children) {
        if (is_tensor(child) && !child.key.ends_with("_extra_state"))
          translation.add_tensor(child.tensor, {.model = model, .name = child.key});
      }
    }
  }
  if (unmatched.size() == 1 && stored.size() == 1) add_stored_model(translation, stored[0], unmatched[0]);
}

void add_objects(Translation& translation, const Expected& expected, Values& rank_values,
                 std::vector<std::string>& problems) {
  ObjectFinder finder(translation, rank_values, problems);
  for (const std::string& model : expected.models) {
    for (const auto& [name, present] : values_under(expected.rank_values, model + "/cairn.extra/"))
      finder.add_extra_state(model, name);
  }
  std::map<std::string, Keys> unnamed;
  for (const std::string& object : expected.objects) {
    // Only Python's objects have such a state.
    const auto present = expected.rank_values.find(object + "/state");
    if (present == expected.rank_values.end() || !std::holds_alternative<std::string>(present->second)) continue;
    const std::optional<Keys> keys = keys_of(present->second);
    if (const Node* node = node_named(translation.contents().top(), object)) {
      finder.add_state(object, "state", "", *node, keys);
    } else if (keys) {
      unnamed.emplace(object, *keys);
    }
  }
  for (const auto& [object, keys] : unnamed) {
    const bool has_twin = std::ranges::count(unnamed | std::views::values, keys) > 1;
    if (const Node* node = has_twin ? nullptr : only_dict_with(translation, keys))
      finder.add_state(object, "state", "", *node, keys);
  }
}

}  // namespace cairn
