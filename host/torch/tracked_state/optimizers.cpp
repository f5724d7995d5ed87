#include "tracked_state/optimizers.h"

#include "adapter/tensor_memory.h"
#include "tracked_state/lbfgs.h"
#include "tracked_state/optimizer_traits.h"
#include "tracking/optimizer_groups.h"

namespace cairn {
namespace {

namespace optim = torch::optim;

/// A run in Python may have stored an integer where LibTorch has a double.
template <typename T>
T number_as(const Value& value) {
  const auto* integer = std::get_if<int64_t>(&value);
  return integer != nullptr ? static_cast<T>(*integer) : std::get<T>(value);
}

template <typename Traits>
class StockOptimizer {
 public:
  explicit StockOptimizer(optim::Optimizer& optimizer) : optimizer_(&optimizer) { note_new_groups(); }

  void describe(Describer& describer) {
    note_new_groups();
    describer.values().optimizer(Traits::kName);
    OptimizerGroups groups(describer.object());
    for (size_t index = 0; index < optimizer_->param_groups().size(); ++index) {
      optim::OptimizerParamGroup& group = optimizer_->param_groups()[index];
      std::vector<std::string> names;
      for (const at::Tensor& parameter : group.params()) {
        DescribedTensor& weight = describer.described(parameter);
        ObjectDescriber::note_update(weight);
        names.push_back(weight.info.name);
      }
      if (!describer.description().loading()) std::ranges::sort(groups_[index].names = names);
      if (names.empty() || describer.description().weights_only()) continue;
      const Values restored =
          groups.describe(std::move(names), hyperparameters(options_of(group), groups_[index].configured));
      restore_options(describer.description(), restored, options_of(group));
      if constexpr (std::is_same_v<Traits, stock::Lbfgs>) {
        describe_lbfgs_history(describer, *optimizer_);
      } else {
        for (const at::Tensor& parameter : group.params()) describe_state(describer, parameter, options_of(group));
      }
    }
  }

  void outline(Outliner& outliner) {
    note_new_groups();
    outliner.object().values().optimizer(Traits::kName);
    OptimizerGroups groups(outliner.object());
    for (size_t index = 0; index < optimizer_->param_groups().size(); ++index) {
      optim::OptimizerParamGroup& group = optimizer_->param_groups()[index];
      outliner.note(std::ssize(group.params()));
      if (auto& [configured, names] = groups_[index]; !names.empty())
        groups.describe(names, hyperparameters(options_of(group), configured));
      for (const at::Tensor& parameter : group.params()) outline_state(outliner, parameter, options_of(group));
    }
  }

 private:
  using Options = typename Traits::Options;
  using ParamState = typename Traits::ParamState;
  static constexpr bool kCountsSteps = !std::is_same_v<Traits, stock::Sgd>;

  struct KnownGroup {
    Options configured;
    std::vector<std::string> names;  ///< of its parameters, as they were last described for a save
  };

  /// A copy of a parameter's state. The optimizer gets it only once a load has succeeded.
  struct Draft {
    ParamState state;
    at::Tensor step;
  };

  static Options& options_of(optim::OptimizerParamGroup& group) { return static_cast<Options&>(group.options()); }

  void note_new_groups() {
    auto& groups = optimizer_->param_groups();
    while (groups_.size() < groups.size()) groups_.push_back({options_of(groups[groups_.size()])});
  }

  /// Null if it has none.
  ParamState* state_of(const at::Tensor& parameter) const {
    const auto found = optimizer_->state().find(parameter.unsafeGetTensorImpl());
    return found != optimizer_->state().end() ? static_cast<ParamState*>(found->second.get()) : nullptr;
  }

  void outline_state(Outliner& outliner, const at::Tensor& parameter, const Options& options) const {
    outliner.note_reference(parameter.unsafeGetTensorImpl());
    ParamState* const state = state_of(parameter);
    outliner.note(int64_t{state != nullptr});
    if (state == nullptr) return;
    Traits::slots(*state, options,
                  [&](const char* /*name*/, const at::Tensor& tensor, bool /*needed*/) { outliner.add(tensor); });
    if constexpr (kCountsSteps) outliner.add_count(state->step());
  }

  static std::vector<Hyperparameter> hyperparameters(Options& current, Options& configured) {
    std::vector<Hyperparameter> all;
    Traits::options(current, [&](const std::string& name, auto value) { all.push_back({name, value}); });
    size_t next = 0;
    Traits::options(configured, [&](const std::string& /*name*/, auto value) { all[next++].configured = value; });
    return all;
  }

  static void restore_options(Description& description, const Values& restored, Options& options) {
    Traits::options(options, [&]<typename T>(const std::string& name, T& value) {
      if (const auto found = restored.find(name); found != restored.end())
        description.restorers.emplace_back([&value, saved = number_as<T>(found->second)] { value = saved; });
    });
  }

  void describe_state(Describer& describer, const at::Tensor& parameter, const Options& options) const {
    const auto draft = std::make_shared<Draft>();
    ParamState* const existing = state_of(parameter);
    if (existing != nullptr) draft->state = *existing;
    Traits::slots(draft->state, options, [&](const std::string& name, at::Tensor& tensor, bool /*needed*/) {
      describer.slot(parameter, name, tensor, std::nullopt);
    });
    const DescribedTensor& weight = describer.described(parameter);
    const Placement of_count{.per_rank = weight.placement.per_rank};
    if (!describer.description().loading()) {
      if constexpr (kCountsSteps) {
        if (existing) describer.object().add_slot(weight, "step", handle_of_count(existing->step()), of_count);
      }
      return;
    }
    // PyTorch in Python counts steps in a float.
    if (const TensorInfo* stored = describer.object().stored_slot(weight, "step"))
      draft->step = at::zeros({}, scalar_type_of(stored->dtype));
    if constexpr (kCountsSteps) {
      // A partial load leaves the count of a weight that does not fit.
      if (existing && !draft->step.defined()) draft->step = at::scalar_tensor(existing->step(), at::kLong);
      describer.slot(parameter, "step", draft->step, of_count);
    }
    describer.description().restorers.emplace_back(
        [optimizer = optimizer_, parameter, draft, &options] { install(*optimizer, parameter, *draft, options); });
  }

  static void install(optim::Optimizer& optimizer, const at::Tensor& parameter, Draft& draft, const Options& options) {
    bool present = false;
    Traits::slots(draft.state, options, [&](const std::string& /*name*/, const at::Tensor& tensor, bool /*needed*/) {
      present = present || tensor.defined();
    });
    double initial = 0;
    // Adagrad makes its state in its constructor, whereas the others wait for the first gradient.
    if constexpr (std::is_same_v<Traits, stock::Adagrad>) {
      initial = options.initial_accumulator_value();
    } else if (!present) {
      optimizer.state().erase(parameter.unsafeGetTensorImpl());
      return;
    }
    Traits::slots(draft.state, options, [&](const std::string& /*name*/, at::Tensor& tensor, bool needed) {
      if (needed && !tensor.defined()) tensor = at::full_like(parameter.detach(), initial);
    });
    if constexpr (kCountsSteps) draft.state.step(draft.step.defined() ? draft.step.template item<int64_t>() : 0);
    optimizer.state()[parameter.unsafeGetTensorImpl()] = std::make_unique<ParamState>(draft.state);
  }

  optim::Optimizer* optimizer_;
  std::vector<KnownGroup> groups_;
};

template <typename Traits>
OptimizerFunctions functions_of(optim::Optimizer& optimizer) {
  const auto known = std::make_shared<StockOptimizer<Traits>>(optimizer);
  OptimizerFunctions functions{[known](Describer& describer) { known->describe(describer); }};
  if constexpr (!std::is_same_v<Traits, stock::Lbfgs>)
    functions.outline = [known](Outliner& outliner) { known->outline(outliner); };
  return functions;
}

}  // namespace

OptimizerFunctions stock_optimizer(optim::Optimizer& optimizer) {
  if (dynamic_cast<optim::SGD*>(&optimizer) != nullptr) return functions_of<stock::Sgd>(optimizer);
  if (dynamic_cast<optim::Adam*>(&optimizer) != nullptr) {
    return functions_of<stock::AdamFamily<optim::AdamOptions, optim::AdamParamState>>(optimizer);
  }
  if (dynamic_cast<optim::AdamW*>(&optimizer) != nullptr) {
    return functions_of<stock::AdamFamily<optim::AdamWOptions, optim::AdamWParamState>>(optimizer);
  }
  if (dynamic_cast<optim::RMSprop*>(&optimizer) != nullptr) return functions_of<stock::Rmsprop>(optimizer);
  if (dynamic_cast<optim::Adagrad*>(&optimizer) != nullptr) return functions_of<stock::Adagrad>(optimizer);
  if (dynamic_cast<optim::LBFGS*>(&optimizer) != nullptr) return functions_of<stock::Lbfgs>(optimizer);
  return {};
}

}  // namespace cairn
