#include "foreign/match_optimizers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace cairn {
namespace {

/// The weights of a stored optimizer's parameters, or why it is not the tracked one.
using Fit = std::variant<Weights, std::string>;

/// Other state may have any shape, as Adafactor's and LBFGS's does.
bool has_its_weights_shape(const std::string& slot) {
  constexpr auto kSlots = std::to_array<std::string_view>({"acc_delta", "ax", "exp_avg", "exp_avg_sq", "exp_inf",
                                                           "grad_avg", "max_exp_avg_sq", "momentum_buffer", "prev",
                                                           "square_avg", "step_size", "sum", "variance"});
  return std::ranges::count(kSlots, slot) > 0;
}

/// Flags come and go with PyTorch's versions, and schedulers add rates, so neither tells one kind from another.
bool tells_kinds_apart(const std::string& name, const Value* value) {
  const bool is_number =
      value != nullptr && (std::holds_alternative<double>(*value) || std::holds_alternative<int64_t>(*value));
  return is_number && name != "lr" && !name.ends_with("_lr") && !name.ends_with("_momentum");
}

/// A file does not say what kind of optimizer it has, but the names of the settings do.
std::optional<std::string> other_kind(const TrackedOptimizer& tracked, const StoredOptimizer& stored) {
  if (tracked.groups.empty()) return std::nullopt;
  StoredOptimizer::Items settings = stored.groups[0].settings;
  if (const auto betas = settings.extract("betas"); betas && betas.mapped()->children.size() == 2) {
    settings["beta1"] = betas.mapped()->children.data();
    settings["beta2"] = &betas.mapped()->children[1];
  }
  std::vector<std::string> only_stored;
  for (const auto& [name, node] : settings) {
    if (tracked.settings.contains(name)) continue;
    if (name == "maximize" && node->get<bool>() != nullptr && *node->get<bool>())
      return "it maximizes, which the tracked one cannot";
    if (tells_kinds_apart(name, node->type == Node::Type::plain ? &node->plain : nullptr)) only_stored.push_back(name);
  }
  std::vector<std::string> only_tracked;
  for (const auto& [name, value] : tracked.settings) {
    if (!settings.contains(name) && tells_kinds_apart(name, &value)) only_tracked.push_back(name);
  }
  if (only_stored.empty() || only_tracked.empty()) return std::nullopt;
  return fmt::format("it is no {}, since it has {} in place of {}", tracked.kind, join(only_stored),
                     join(only_tracked));
}

class Fitter {
 public:
  Fitter(const TrackedOptimizer& tracked, const Contents& contents, const Lookup& weights)
      : tracked_(tracked), contents_(contents), weights_(weights) {}

  Fit fit(const StoredOptimizer& stored) const {
    if (std::optional<std::string> reason = other_kind(tracked_, stored)) return *reason;
    Fit fit = by_name_or_position(stored);
    if (const auto* found = std::get_if<Weights>(&fit)) {
      if (std::optional<std::string> reason = unusable_state(stored, *found)) return *reason;
    }
    return fit;
  }

 private:
  std::string advice_on_order() const {
    return tracked_.groups.empty()
               ? "Resume once in a loop that makes the optimizer as it was made, and save. That checkpoint has names"
               : "Give the optimizer the same groups, and its parameters in the order that they had";
  }

  const TensorInfo* weight_named(const std::string& name) const {
    const std::optional<size_t> found = weights_.find(tracked_.model, name);
    return found ? &weights_.catalog()[*found] : nullptr;
  }

  Fit by_name_or_position(const StoredOptimizer& stored) const {
    if (std::optional<Weights> named = weights_by_name(stored, weights_, tracked_.model)) {
      // A pipeline stage has only some of the parameters.
      const std::set<const TensorInfo*> its(named->begin(), named->end());
      const auto is_its = [&](const std::string& name) { return its.contains(weight_named(name)); };
      if (std::ranges::any_of(tracked_.parameters, is_its)) return std::move(*named);
      return "it has other parameters";
    }
    if (!stored.has_positions) return "it names parameters that are not among the stored weights of " + tracked_.model;
    return by_position(stored);
  }

  Fit by_position(const StoredOptimizer& stored) const {
    std::vector<size_t> sizes;
    sizes.reserve(stored.groups.size());
    for (const StoredOptimizer::Group& group : stored.groups) sizes.push_back(group.parameters.size());
    const bool same_sizes =
        tracked_.groups.empty() ? stored.parameters().size() == tracked_.parameters.size() : sizes == tracked_.groups;
    if (!same_sizes) {
      return fmt::format(
          "it knows its parameters only by position, and has {} where the tracked one has {}. {}",
          fmt::join(sizes, " + "),
          fmt::join(tracked_.groups.empty() ? std::vector{tracked_.parameters.size()} : tracked_.groups, " + "),
          advice_on_order());
    }
    Weights found;
    for (const std::string& name : tracked_.parameters) {
      found.push_back(weight_named(name));
      if (found.back() == nullptr) return "it knows its parameters only by position, and " + name + " is not stored";
    }
    if (std::set(found.begin(), found.end()).size() != found.size()) return "the tracked one has a parameter twice";
    return found;
  }

  std::optional<std::string> unusable_state(const StoredOptimizer& stored, const Weights& weights) const {
    if (!stored.strays.empty()) return "its " + stored.strays[0]->path + " belongs to none of its parameters";
    auto next = weights.begin();
    for (const StoredOptimizer::Parameter* parameter : stored.parameters()) {
      const TensorInfo& weight = **next++;
      for (const auto& [slot, node] : parameter->state) {
        if (const Node* opaque = node->search(is_unread))
          return fmt::format("its {} is a {}, which Cairn does not read", opaque->path,
                             std::get<std::string>(opaque->plain));
        if (node->type != Node::Type::tensor || !has_its_weights_shape(slot)) continue;
        const Shape& shape = contents_.catalog()[node->tensor].shape;
        if (shape == weight.shape) continue;
        return fmt::format("its {} has the shape {}, but would go to {}, of the shape {}{}", node->path,
                           format_shape(shape), weight.name, format_shape(weight.shape),
                           stored.has_names() ? "" : ". " + advice_on_order());
      }
    }
    return std::nullopt;
  }

  const TrackedOptimizer& tracked_;
  const Contents& contents_;
  const Lookup& weights_;
};

/// Whether a key such as "critic_optimizer" or "opt_G" has the tracked optimizer's name, or else its model's.
bool is_named_for(const StoredOptimizer& stored, const TrackedOptimizer& tracked) {
  const auto as_words = [](const std::string& text) {
    std::string words = "_" + lowercase(text) + "_";
    std::ranges::replace(words, '.', '_');
    return words;
  };
  const std::string key = as_words(stored.node->path);
  const std::string name = as_words(tracked.name.empty() ? tracked.model : tracked.name);
  const auto has = [&](const std::string& words) { return key.find(words) != std::string::npos; };
  // As PyTorch's tutorials pair modelA with optimizerA, and netG with optimizerG.
  const auto is_paired = [&](std::string_view start) {
    return name.starts_with(start) && name.size() > start.size() + 1 && has("_optimizer" + name.substr(start.size()));
  };
  return has(name) || is_paired("_model") || is_paired("_net");
}

/// Leaves one of several that fit, if their keys tell which.
void narrow(std::vector<OptimizerMatch>& fits) {
  const auto is_other = [](const OptimizerMatch& fit) { return !is_named_for(*fit.stored, *fit.tracked); };
  if (!std::ranges::all_of(fits, is_other)) std::erase_if(fits, is_other);
}

}  // namespace

std::vector<std::string> parameters_not_stored(const OptimizerMatch& match, const Lookup& weights) {
  const std::set<const TensorInfo*> stored(match.weights.begin(), match.weights.end());
  std::vector<std::string> names = match.tracked->parameters;
  std::erase_if(names, [&](const std::string& name) {
    const std::optional<size_t> weight = weights.find(match.tracked->model, name);
    return weight && stored.contains(&weights.catalog()[*weight]);
  });
  return names;
}

std::vector<OptimizerMatch> match_optimizers(const std::vector<TrackedOptimizer>& tracked,
                                             const std::vector<StoredOptimizer>& stored, const Contents& contents,
                                             const Lookup& weights, std::vector<std::string>& problems) {
  std::vector<OptimizerMatch> matches;
  for (const TrackedOptimizer& one : tracked) {
    const std::string title = one.title();
    std::vector<OptimizerMatch> fits;
    std::vector<std::string> reasons;
    for (const StoredOptimizer& candidate : stored) {
      if (std::ranges::count(matches, &candidate, &OptimizerMatch::stored) > 0) continue;
      const auto is_its_owner = [&](const TrackedOptimizer& owner) { return is_named_for(candidate, owner); };
      if (!is_its_owner(one) && std::ranges::any_of(tracked, is_its_owner)) continue;
      Fit fit = Fitter(one, contents, weights).fit(candidate);
      if (auto* found = std::get_if<Weights>(&fit)) {
        fits.push_back({&one, &candidate, std::move(*found)});
      } else {
        reasons.push_back(fmt::format("{} cannot be {}: {}", title, candidate.title(), std::get<std::string>(fit)));
      }
    }
    narrow(fits);
    if (fits.size() == 1) {
      matches.push_back(std::move(fits[0]));
    } else if (fits.empty()) {
      problems.insert(problems.end(), reasons.begin(), reasons.end());
    } else {
      problems.push_back(
          fmt::format("{} could be {} or {}. Track it or its model under a name that is in only one of those keys, or "
                      "save the file again with such keys",
                      title, fits[0].stored->title(), fits[1].stored->title()));
    }
  }
  return matches;
}

}  // namespace cairn
