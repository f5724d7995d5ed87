#include "foreign/objects.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "base/text.h"
#include "foreign/models.h"

namespace cairn {
namespace {

using Keys = std::set<std::string>;

/// Private keys, and "verbose", come and go with PyTorch's versions. "_schedulers" shows that one is made of others.
void add_key(Keys& keys, const std::string& key) {
  if (key == "_schedulers" || (!key.starts_with('_') && key != "verbose")) keys.insert(key);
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
  if (const Node* opaque = node.search(is_unread))
    return fmt::format("'{}' is a {}, which Cairn does not read", opaque->path, std::get<std::string>(opaque->plain));
  if (!keys) return std::nullopt;
  if (node.type != Node::Type::dict) return fmt::format("'{}' is no dict", node.path);
  if (node.children.empty() && !keys->empty()) return fmt::format("'{}' is empty", node.path);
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
    // People save a torch.Generator as the tensor of its get_state(). The front end puts that under its kind of device.
    const bool is_generator = node.type == Node::Type::tensor && (keys == Keys{"cpu"} || keys == Keys{"cuda"});
    if (const std::optional<std::string> objection = objection_to(node, is_generator ? std::nullopt : keys)) {
      translation_.take(node);
      return problems_.push_back(fmt::format("{}/{} cannot be restored: {}", object, key, *objection));
    }
    const std::string text = add_nested(object, prefix, node);
    rank_values_[object + "/" + key] =
        is_generator ? fmt::format(R"({{"dict":[["{}",{}]]}})", *keys.value().begin(), text) : text;
  }

  /// For a tracked dict whose items were saved at the top, each by itself.
  void add_from_top(const std::string& object, const Keys& keys) {
    const Node& top = translation_.contents().top();
    const auto is_there = [&](const std::string& key) {
      const Node* node = top.find(key);
      return node != nullptr && !translation_.is_taken(*node) && node->search(is_unread) == nullptr;
    };
    if (keys.empty() || !std::ranges::all_of(keys, is_there)) return;
    std::vector<std::string> pairs;
    for (const std::string& key : keys)
      pairs.push_back("[" + Json(key).dump() + "," + add_nested(object, key + ".", *top.find(key)) + "]");
    rank_values_[object + "/state"] = R"({"dict":[)" + join(pairs, ",") + "]}";
  }

  /// It lies in the same dict as the model's weights, under a key that may have a wrapper's prefix.
  void add_extra_state(const std::string& model, const std::string& name) {
    const std::optional<size_t> weight = translation_.any_tensor_of(model);
    const auto is_that_weight = [&](const Node& node) {
      return node.type == Node::Type::tensor && node.tensor == weight;
    };
    const Node* weights = translation_.contents().top().search(
        [&](const Node& node) { return std::ranges::any_of(node.children, is_that_weight); });
    for (const char* wrapper : {"", "module.", "_orig_mod."}) {
      if (const Node* node = weights != nullptr ? weights->find(wrapper + name) : nullptr)
        return add_state(model, "cairn.extra/" + name, "cairn.extra." + name + ".", *node, std::nullopt);
    }
  }

 private:
  std::string add_nested(const std::string& object, const std::string& prefix, const Node& node) {
    return translation_.add_nested(node, prefix, [&](const std::string& name) {
      return TensorInfo{.model = object, .name = name, .role = Role::other};
    });
  }

  Translation& translation_;
  Values& rank_values_;
  std::vector<std::string>& problems_;
};

}  // namespace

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
    if (const Node* node = node_named(translation.contents(), object)) {
      finder.add_state(object, "state", "", *node, keys);
    } else if (keys) {
      unnamed.emplace(object, *keys);
    }
  }
  for (const auto& [object, keys] : unnamed) {
    if (std::ranges::count(unnamed | std::views::values, keys) > 1) continue;
    if (const Node* node = only_dict_with(translation, keys)) {
      finder.add_state(object, "state", "", *node, keys);
    } else {
      finder.add_from_top(object, keys);
    }
  }
}

}  // namespace cairn
