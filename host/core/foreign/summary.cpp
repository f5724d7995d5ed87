#include "foreign/summary.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "foreign/optimizer_state.h"

namespace cairn {
namespace {

std::string describe_optimizer(const StoredOptimizer& optimizer) {
  return fmt::format("an optimizer: {}, {} by {}", count_of(optimizer.groups.size(), "group"),
                     count_of(optimizer.parameters().size(), "parameter"), optimizer.has_names() ? "name" : "position");
}

std::string describe_node(const Node& node, const Catalog& catalog) {
  constexpr size_t kLongestText = 80;
  const auto text_of = [](const Value& value) {
    const std::string text = std::visit([](const auto& plain) { return fmt::to_string(plain); }, value);
    return printable(text.substr(0, kLongestText)) + (text.size() > kLongestText ? "..." : "");
  };
  switch (node.type) {
    case Node::Type::none:
      return "None";
    case Node::Type::plain:
      return text_of(node.plain);
    case Node::Type::tensor:
      return fmt::format("a tensor: {} {}", dtype_name(catalog[node.tensor].dtype),
                         format_shape(catalog[node.tensor].shape));
    case Node::Type::list:
      return "a list of " + count_of(node.children.size(), "item");
    case Node::Type::opaque:
      return text_of(node.plain) + ", not read";
    case Node::Type::other:
      return "a value of the type " + text_of(node.plain);
    case Node::Type::dict:
      break;
  }
  std::vector<std::string> keys;
  keys.reserve(node.children.size());
  for (const Node& child : node.children) keys.push_back(text_of(child.key));
  return keys.empty() ? "an empty dict" : "a dict: " + join_some(keys);
}

}  // namespace

std::vector<std::pair<std::string, std::string>> summarize_contents(const Contents& contents) {
  const Catalog& catalog = contents.catalog();
  const std::vector<StoredOptimizer> optimizers = find_optimizers(contents.top());
  const auto is_weight = [&](const Node& node) {
    return node.type == Node::Type::tensor && is_model_state(catalog[node.tensor].role);
  };
  const auto optimizer_at = [&](const Node& node) {
    return std::ranges::find(optimizers, &node, &StoredOptimizer::node);
  };
  const auto is_known = [&](const Node& node) { return is_weight(node) || optimizer_at(node) != optimizers.end(); };

  std::vector<std::pair<std::string, std::string>> rows;
  const std::function<void(const Node&)> add = [&](const Node& node) {
    if (const auto optimizer = optimizer_at(node); optimizer != optimizers.end()) {
      rows.emplace_back(optimizer->key(), describe_optimizer(*optimizer));
    } else if (node.search(is_known) != nullptr || (&node == &contents.top() && !node.children.empty())) {
      for (const Node& child : node.children) add(child);
    } else {
      rows.emplace_back(node.title(), describe_node(node, catalog));
    }
  };
  add(contents.top());
  return rows;
}

void name_optimizer_state(Reader& reader, const Contents& contents) {
  const Catalog& catalog = contents.catalog();
  const Lookup weights(catalog, {});
  Translation translation(contents);
  // Two optimizers of one weight would both have a slot "step".
  std::set<const TensorInfo*> have_slots;
  for (const StoredOptimizer& optimizer : find_optimizers(contents.top())) {
    std::vector<Weights> fits;
    for (const std::string& model : models_with_weights(catalog)) {
      if (std::optional<Weights> found = weights_by_name(optimizer, weights, model)) fits.push_back(std::move(*found));
    }
    if (fits.size() != 1 || std::ranges::any_of(fits[0], [&](auto* weight) { return have_slots.contains(weight); }))
      continue;
    have_slots.insert(fits[0].begin(), fits[0].end());
    add_slots(translation, optimizer, fits[0], "");
  }
  for (size_t tensor = 0; tensor < catalog.size(); ++tensor) {
    const TensorInfo& info = catalog[tensor];
    if (!translation.is_taken(tensor)) translation.add_tensor(tensor, {info.model, info.name, info.slot, info.role});
  }
  translation.present(reader);
}

}  // namespace cairn
