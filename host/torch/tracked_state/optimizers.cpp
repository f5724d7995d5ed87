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
  explicit StockOptimizer(optim::Optimizer& optimizer)
      : optimizer_(&optimizer), configured_(std::make_shared<std::vector<Options>>()) {
    note_new_groups();
  }

  void operator()(Describer& describer) const {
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
      if (names.empty() || describer.description().weights_only()) continue;
      const Values restored =
          groups.describe(std::move(names), hyperparameters(options_of(group), (*configured_)[index]));
      restore_options(describer.description(), restored, options_of(group));
      if constexpr (std::is_same_v<Traits, stock::Lbfgs>) {
        describe_lbfgs_history(describer, *optimizer_);
      } else {
        for (const at::Tensor& parameter : group.params()) describe_state(describer, parameter, options_of(group));
      }
    }
  }

 private:
  using Options = typename Traits::Options;
  using ParamState = typename Traits::ParamState;
  static constexpr bool kCountsSteps = !std::is_same_v<Traits, stock::Sgd>;

  /// A copy of a parameter's state. The optimizer gets it only once a load has succeeded.
  struct Draft {
    ParamState state;
    at::Tensor step;
  };

  static Options& options_of(optim::OptimizerParamGroup& group) { return static_cast<Options&>(group.options()); }

  void note_new_groups() const {
    auto& groups = optimizer_->param_groups();
    while (configured_->size() < groups.size()) configured_->push_back(options_of(groups[configured_->size()]));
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
    const auto existing = optimizer_->state().find(parameter.unsafeGetTensorImpl());
    if (existing != optimizer_->state().end() && existing->second) {
      draft->state = static_cast<ParamState&>(*existing->second);
      if constexpr (kCountsSteps) draft->step = at::scalar_tensor(draft->state.step(), at::kLong);
    }
    // PyTorch in Python counts steps in a float.
    if (const TensorInfo* stored = describer.object().stored_slot(describer.described(parameter), "step"))
      draft->step = at::zeros({}, scalar_type_of(stored->dtype));
    Traits::slots(draft->state, options, [&](const std::string& name, at::Tensor& tensor, bool /*needed*/) {
      describer.slot(parameter, name, tensor, std::nullopt);
    });
    if (kCountsSteps)
      describer.slot(parameter, "step", draft->step,
                     Placement{.per_rank = describer.described(parameter).placement.per_rank});
    if (!describer.description().loading()) return;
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
  std::shared_ptr<std::vector<Options>> configured_;
};

}  // namespace

Describe describe_stock_optimizer(optim::Optimizer& optimizer) {
  if (dynamic_cast<optim::SGD*>(&optimizer) != nullptr) return StockOptimizer<stock::Sgd>(optimizer);
  if (dynamic_cast<optim::Adam*>(&optimizer) != nullptr) {
    return StockOptimizer<stock::AdamFamily<optim::AdamOptions, optim::AdamParamState>>(optimizer);
  }
  if (dynamic_cast<optim::AdamW*>(&optimizer) != nullptr) {
    return StockOptimizer<stock::AdamFamily<optim::AdamWOptions, optim::AdamWParamState>>(optimizer);
  }
  if (dynamic_cast<optim::RMSprop*>(&optimizer) != nullptr) return StockOptimizer<stock::Rmsprop>(optimizer);
  if (dynamic_cast<optim::Adagrad*>(&optimizer) != nullptr) return StockOptimizer<stock::Adagrad>(optimizer);
  if (dynamic_cast<optim::LBFGS*>(&optimizer) != nullptr) return StockOptimizer<stock::Lbfgs>(optimizer);
  return {};
}

}  // namespace cairn
