#include "foreign/models.h"

#include <algorithm>

namespace cairn {
namespace {

bool is_tensor(const Node& node) { return node.type == Node::Type::tensor; }

void add_weight(Translation& translation, size_t tensor, const std::string& model, const std::string& name) {
  // Extra state is no weight, even where it is a tensor.
  if (!name.ends_with("_extra_state")) translation.add_tensor(tensor, {.model = model, .name = name});
}

void add_stored_model(Translation& translation, const std::string& stored, const std::string& model,
                      const std::string& prefix = {}) {
  const Catalog& catalog = translation.contents().catalog();
  for (size_t tensor = 0; tensor < catalog.size(); ++tensor) {
    const TensorInfo& info = catalog[tensor];
    if (info.model == stored && is_model_state(info.role)) add_weight(translation, tensor, model, prefix + info.name);
  }
}

/// False if the checkpoint has no key of the model's name. `stored` has the stored models that are not taken yet.
bool add_by_key(Translation& translation, const std::string& model, std::vector<std::string>& stored) {
  // Only #PART makes the plugin choose other weights than those under the key "model".
  if (const std::string name = model == "model" && stored.size() == 1 ? stored[0] : model;
      std::erase(stored, name) > 0) {
    add_stored_model(translation, name, model);
    return true;
  }
  const Node* node = node_named(translation.contents(), model);
  const Node* tensor = node != nullptr && node->type == Node::Type::dict ? node->search(is_tensor) : nullptr;
  if (tensor == nullptr) return false;
  if (const TensorInfo& first = translation.contents().catalog()[tensor->tensor]; is_model_state(first.role)) {
    std::erase(stored, first.model);
    add_stored_model(translation, first.model, model);
    return true;
  }
  for (const Node& child : node->children) {
    if (is_tensor(child)) add_weight(translation, child.tensor, model, child.key);
  }
  return true;
}

}  // namespace

const Node* node_named(const Contents& contents, const std::string& name) {
  for (const std::string& key : {name, name + "_state_dict", "state_dict_" + name, "model_" + name}) {
    if (const Node* node = contents.top().find(key)) return node;
  }
  return nullptr;
}

void add_models(Translation& translation, const Expected& expected) {
  std::vector<std::string> stored = models_with_weights(translation.contents().catalog());
  std::vector<std::string> unmatched;
  for (const std::string& model : expected.models) {
    if (!add_by_key(translation, model, stored)) unmatched.push_back(model);
  }
  if (unmatched.size() != 1) return;
  const std::string& model = unmatched[0];
  if (stored.size() == 1) return add_stored_model(translation, stored[0], model);
  for (const std::string& child : stored) {
    if (expected.children.contains({model, child})) add_stored_model(translation, child, model, child + ".");
  }
}

}  // namespace cairn
