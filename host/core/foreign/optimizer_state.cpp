#include "foreign/optimizer_state.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace cairn {
namespace {

constexpr const char* kDecoupled = "decoupled_weight_decay";

/// The same rule as in Python's front end. A dot sets off a further optimizer's name.
bool is_slot(const std::string& key, const Node& node) {
  const auto is_word = [](unsigned char one) { return std::isalnum(one) != 0 || one == '_'; };
  return node.type == Node::Type::tensor && !key.empty() && std::isdigit(static_cast<unsigned char>(key[0])) == 0 &&
         std::ranges::all_of(key, is_word) && key != kMasterSlot;
}

TensorInfo slot_of(const TensorInfo& weight, const std::string& slot) {
  return {.model = weight.model, .name = weight.name, .slot = slot, .role = Role::slot};
}

/// LibTorch and PyTorch before 1.12 saved the count of steps as a number, where these optimizers now need a slot.
bool counts_in_a_slot(const std::string& kind) {
  constexpr auto kKinds = std::to_array<std::string_view>(
      {"ASGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Adamax", "NAdam", "RAdam", "RMSprop", "Rprop", "custom"});
  return std::ranges::count(kKinds, kind) > 0;
}

class OptimizerWriter {
 public:
  OptimizerWriter(Translation& translation, Values& values, const TrackedOptimizer& tracked)
      : translation_(translation),
        values_(values),
        tracked_(tracked),
        prefix_(tracked.name.empty() ? "" : tracked.name + ".") {}

  void write(const StoredOptimizer& optimizer, const Weights& weights) {
    value("cairn.optimizer") = kind_of(optimizer);
    add_slots(translation_, optimizer, weights, prefix_);
    auto weight = weights.begin();
    for (const StoredOptimizer::Group& group : optimizer.groups) {
      std::vector<std::string> names;
      for (const StoredOptimizer::Parameter& parameter : group.parameters) {
        write_other_state(parameter, **weight);
        names.push_back((*weight++)->name);
      }
      std::ranges::sort(names);
      const std::string key = "cairn.group/" + names[0] + "/";
      value(key + "parameters") = join(names, "\n");
      // A custom optimizer in C++ has no groups, so its settings count as left over.
      if (tracked_.groups.empty()) continue;
      for (const auto& [name, node] : group.settings) write_setting(key, name, *node);
    }
    optimizer.node->for_each([&](const Node& node) {
      if (node.key == "params" || node.key.ends_with("param_names")) translation_.take(node);
    });
  }

 private:
  Value& value(const std::string& name) { return values_[tracked_.model + "/" + prefix_ + name]; }

  bool is_adam() const { return tracked_.kind == "Adam" || tracked_.kind == "AdamW"; }

  /// A file does not say what its optimizer was, except that newer ones tell Adam from AdamW.
  std::string kind_of(const StoredOptimizer& optimizer) const {
    const StoredOptimizer::Items& settings = optimizer.groups[0].settings;
    const auto flag = settings.find(kDecoupled);
    const bool* const decoupled = flag != settings.end() ? flag->second->get<bool>() : nullptr;
    if (decoupled == nullptr || !is_adam()) return tracked_.kind;
    return *decoupled ? "AdamW" : "Adam";
  }

  void write_other_state(const StoredOptimizer::Parameter& parameter, const TensorInfo& weight) {
    std::vector<std::string> pairs;
    for (const auto& [key, node] : parameter.state) {
      if (is_slot(key, *node)) continue;
      if (const auto* count = node->get<int64_t>();
          count != nullptr && key == "step" && counts_in_a_slot(tracked_.kind)) {
        translation_.add_count(*count, slot_of(weight, prefix_ + key));
        translation_.take(*node);
        continue;
      }
      const std::string text =
          translation_.add_nested(*node, "cairn." + std::to_string(pairs.size()) + ".",
                                  [&](const std::string& name) { return slot_of(weight, prefix_ + name); });
      pairs.push_back("[" + Json(key).dump() + "," + text + "]");
    }
    if (!pairs.empty()) value("cairn.state/" + weight.name) = R"({"dict":[)" + join(pairs, ",") + "]}";
  }

  void write_setting(const std::string& group, const std::string& name, const Node& node) {
    // These choose an implementation, which is each run's own affair.
    constexpr auto kOwn = std::to_array<std::string_view>({"capturable", "differentiable", "foreach", "fused"});
    const auto is_unreadable = [](const Node& one) {
      return one.type == Node::Type::opaque || one.type == Node::Type::tensor || one.type == Node::Type::other;
    };
    const Contents& contents = translation_.contents();
    if (std::ranges::count(kOwn, name) > 0 || (name == kDecoupled && is_adam())) {
      // It stays as the run has it.
    } else if (node.type == Node::Type::plain) {
      value(group + name) = node.plain;
    } else if (const std::optional<double> number = contents.read_numbers({&node})[0]) {
      value(group + name) = *number;
    } else if (name == "betas" && node.children.size() == 2) {
      write_setting(group, "beta1", node.children[0]);
      write_setting(group, "beta2", node.children[1]);
    } else if (node.search(is_unreadable) == nullptr) {
      value(group + name + ".nested") = "[" + translation_.add_nested(node, "", {}) + ",{}]";
    } else {
      return;
    }
    translation_.take(node);
  }

  Translation& translation_;
  Values& values_;
  const TrackedOptimizer& tracked_;
  std::string prefix_;
};

}  // namespace

std::optional<Weights> weights_by_name(const StoredOptimizer& optimizer, const Lookup& weights,
                                       const std::string& model) {
  Weights found;
  std::set<size_t> seen;
  for (const StoredOptimizer::Parameter* parameter : optimizer.parameters()) {
    const auto weight = parameter->name.empty() ? std::nullopt : weights.find(model, parameter->name);
    if (!weight || !seen.insert(*weight).second) return std::nullopt;
    found.push_back(&weights.catalog()[*weight]);
  }
  return found;
}

void add_slots(Translation& translation, const StoredOptimizer& optimizer, const Weights& weights,
               const std::string& prefix) {
  auto weight = weights.begin();
  for (const StoredOptimizer::Parameter* parameter : optimizer.parameters()) {
    for (const auto& [key, node] : parameter->state) {
      if (is_slot(key, *node)) translation.add_tensor(node->tensor, slot_of(**weight, prefix + key));
    }
    ++weight;
  }
}

void add_optimizer(Translation& translation, Values& values, const StoredOptimizer& optimizer, const Weights& weights,
                   const TrackedOptimizer& tracked) {
  OptimizerWriter(translation, values, tracked).write(optimizer, weights);
}

}  // namespace cairn
