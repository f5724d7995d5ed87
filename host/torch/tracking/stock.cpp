#include "tracking/stock.h"

#include "base/text.h"
#include "tracking/lbfgs.h"
#include "tracking/stock_traits.h"

namespace cairn {
namespace {

namespace optim = torch::optim;

template <typename Traits>
class Adapter {
 public:
  explicit Adapter(optim::Optimizer& optimizer)
      : optimizer_(&optimizer), configured_(std::make_shared<std::vector<Options>>()) {
    note_new_groups();
  }

  void operator()(Describer& describer) const {
    note_new_groups();
    describer.values().optimizer(Traits::kName);
    const std::map<std::string, std::string> stored_groups = groups_by_parameter(describer);
    for (size_t index = 0; index < optimizer_->param_groups().size(); ++index) {
      optim::OptimizerParamGroup& group = optimizer_->param_groups()[index];
      std::vector<std::string> names;
      for (const at::Tensor& parameter : group.params()) names.push_back(describer.owned(parameter));
      if (names.empty() || describer.description().weights_only()) continue;
      std::ranges::sort(names);
      store_options(describer, names, options_of(group), (*configured_)[index]);
      for (const std::string& name : names) {
        const auto known = stored_groups.find(describer.stored_name(name));
        if (known == stored_groups.end()) continue;
        restore_options(describer, known->second, options_of(group), (*configured_)[index]);
        break;
      }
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
  static constexpr std::string_view kGroups = "cairn.group/";
  static constexpr std::string_view kMembers = "/parameters";

  /// A parameter's state, apart from the optimizer until a load has succeeded.
  struct Draft {
    ParamState state;
    at::Tensor step;
  };

  static Options& options_of(optim::OptimizerParamGroup& group) { return static_cast<Options&>(group.options()); }

  void note_new_groups() const {
    auto& groups = optimizer_->param_groups();
    while (configured_->size() < groups.size()) configured_->push_back(options_of(groups[configured_->size()]));
  }

  /// Groups go by their parameters' names, since their order and a rank's share of them may change.
  static void store_options(Describer& describer, const std::vector<std::string>& names, Options& current,
                            Options& configured) {
    Values& values = describer.description().state.values;
    const std::string group = describer.values().key(std::string(kGroups) + names[0]);
    values[group + std::string(kMembers)] = join(names, "\n");
    Traits::options(current, [&](const std::string& name, auto value) { values[group + "/" + name] = value; });
    Traits::options(configured,
                    [&](const std::string& name, auto value) { values[group + "/configured_" + name] = value; });
  }

  static std::map<std::string, std::string> groups_by_parameter(Describer& describer) {
    std::map<std::string, std::string> groups;
    if (describer.description().stored == nullptr) return groups;
    const std::string prefix = describer.values().key(std::string(kGroups));
    for (const auto& [key, value] : describer.description().stored->values) {
      if (!key.starts_with(prefix) || !key.ends_with(kMembers)) continue;
      for (const std::string& name : split(std::get<std::string>(value), '\n'))
        groups[name] = key.substr(0, key.size() - kMembers.size());
    }
    return groups;
  }

  /// A hyperparameter goes back to where a scheduler had taken it, unless its configured value was edited.
  static void restore_options(Describer& describer, const std::string& group, Options& current, Options& configured) {
    const Values& stored = describer.description().stored->values;
    Values now;
    Traits::options(configured, [&](const std::string& name, auto value) { now[name] = value; });
    Traits::options(current, [&]<typename T>(const std::string& name, T& value) {
      const auto before = stored.find(group + "/configured_" + name);
      if (before == stored.end()) return;
      if (before->second != now[name]) return describer.values().log_change(name, before->second, now[name]);
      describer.description().restorers.emplace_back(
          [&value, saved = std::get<T>(stored.at(group + "/" + name))] { value = saved; });
    });
  }

  void describe_state(Describer& describer, const at::Tensor& parameter, const Options& options) const {
    const auto draft = std::make_shared<Draft>();
    const auto existing = optimizer_->state().find(parameter.unsafeGetTensorImpl());
    if (existing != optimizer_->state().end() && existing->second) {
      draft->state = static_cast<ParamState&>(*existing->second);
      if constexpr (kCountsSteps) draft->step = at::scalar_tensor(draft->state.step(), at::kLong);
    }
    Traits::slots(draft->state, options, [&](const std::string& name, at::Tensor& tensor, bool /*needed*/) {
      describer.slot(parameter, name, tensor, std::nullopt);
    });
    if (kCountsSteps)
      describer.slot(parameter, "step", draft->step, Placement{.per_rank = describer.is_per_rank(parameter)});
    if (describer.description().stored == nullptr) return;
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

/// The count is protected, but a pointer to it, formed in a derived class, works on any scheduler.
struct SchedulerAccess : optim::LRScheduler {
  static unsigned& step_count(optim::LRScheduler& scheduler) { return scheduler.*(&SchedulerAccess::step_count_); }
};

}  // namespace

Describe describe_stock_optimizer(optim::Optimizer& optimizer) {
  if (dynamic_cast<optim::SGD*>(&optimizer) != nullptr) return Adapter<stock::Sgd>(optimizer);
  if (dynamic_cast<optim::Adam*>(&optimizer) != nullptr) {
    return Adapter<stock::AdamFamily<optim::AdamOptions, optim::AdamParamState>>(optimizer);
  }
  if (dynamic_cast<optim::AdamW*>(&optimizer) != nullptr) {
    return Adapter<stock::AdamFamily<optim::AdamWOptions, optim::AdamWParamState>>(optimizer);
  }
  if (dynamic_cast<optim::RMSprop*>(&optimizer) != nullptr) return Adapter<stock::Rmsprop>(optimizer);
  if (dynamic_cast<optim::Adagrad*>(&optimizer) != nullptr) return Adapter<stock::Adagrad>(optimizer);
  if (dynamic_cast<optim::LBFGS*>(&optimizer) != nullptr) return Adapter<stock::Lbfgs>(optimizer);
  return {};
}

Describe describe_stock_scheduler(optim::LRScheduler& scheduler) {
  return [&steps = SchedulerAccess::step_count(scheduler)](Describer& describer) {
    describer.values().bind_as<int64_t>("steps", steps);
  };
}

}  // namespace cairn
