#include "tracked_state/lbfgs.h"

#include <torch/optim/lbfgs.h>

#include "base/fail.h"
#include "base/text.h"

namespace cairn {
namespace {

/// The state, with its numbers as tensors. The optimizer gets it only once a load has succeeded.
struct LbfgsDraft {
  LbfgsDraft() = default;
  explicit LbfgsDraft(const torch::optim::LBFGSParamState& from)
      : state(from),
        evaluations(at::scalar_tensor(from.func_evals(), at::kLong)),
        iterations(at::scalar_tensor(from.n_iter(), at::kLong)),
        step_length(at::scalar_tensor(from.t(), at::kDouble)) {}

  // Its `al` and `prev_loss` are not stored, since step() writes them before it reads them.
  torch::optim::LBFGSParamState state;
  at::Tensor evaluations;
  at::Tensor iterations;
  at::Tensor step_length;
};

/// Stores the order of the parameters, which is that of the flat vectors. On a load, says whether it is the stored one.
bool describe_order(Describer& describer, const std::vector<at::Tensor>& parameters) {
  Description& description = describer.description();
  std::vector<std::string> names;
  for (const at::Tensor& parameter : parameters) {
    const DescribedTensor& weight = describer.described(parameter);
    const std::string& name = weight.info.name;
    if (describer.object().is_sharded(weight) || weight.placement.per_rank) {
      fail(Kind::usage,
           "LBFGS has {}, of which the ranks hold different parts. Its history is over whole parameters, so give it "
           "only replicated ones.",
           name);
    }
    names.push_back(description.loading() ? describer.object().stored_name(name) : name);
  }
  const std::string key = describer.values().key("cairn.lbfgs_order/" + std::ranges::min(names));
  const Value order = join(names);
  description.state.values[key] = order;
  if (!description.loading()) return true;
  const auto stored = description.stored->values.find(key);
  if (stored == description.stored->values.end()) return false;
  if (stored->second == order) return true;
  description.problems.push_back("LBFGS must be given its parameters as they were saved, in this order: " +
                                 std::get<std::string>(stored->second));
  return false;
}

void install_history(torch::optim::Optimizer& optimizer, LbfgsDraft& draft) {
  const torch::optim::OptimizerParamGroup& group = optimizer.param_groups()[0];
  torch::optim::LBFGSParamState& state = draft.state;
  int64_t elements = 0;
  for (const at::Tensor& parameter : group.params()) elements += parameter.numel();
  // After a partial load, the history may be that of parameters of other shapes.
  if (!draft.iterations.defined() || (state.d().defined() && state.d().numel() != elements)) return;
  state.func_evals(draft.evaluations.item<int64_t>());
  state.n_iter(draft.iterations.item<int64_t>());
  state.t(draft.step_length.item<double>());
  // history_size may have been lowered.
  const int64_t most = static_cast<const torch::optim::LBFGSOptions&>(group.options()).history_size();
  for (std::deque<at::Tensor>* history : {&state.old_dirs(), &state.old_stps(), &state.ro()}) {
    while (std::ssize(*history) > most) history->pop_front();
  }
  auto& installed = optimizer.state()[group.params()[0].unsafeGetTensorImpl()];
  if (!installed) installed = std::make_unique<torch::optim::LBFGSParamState>();
  static_cast<torch::optim::LBFGSParamState&>(*installed) = state;
}

}  // namespace

void describe_lbfgs_history(Describer& describer, torch::optim::Optimizer& optimizer) {
  const std::vector<at::Tensor>& parameters = optimizer.param_groups()[0].params();
  if (!describe_order(describer, parameters)) return;
  const at::Tensor& first = parameters[0];
  const DescribedTensor& weight = describer.described(first);
  const bool loading = describer.description().loading();
  const auto existing = optimizer.state().find(first.unsafeGetTensorImpl());
  const auto draft = loading || existing == optimizer.state().end() || !existing->second
                         ? std::make_shared<LbfgsDraft>()
                         : std::make_shared<LbfgsDraft>(static_cast<torch::optim::LBFGSParamState&>(*existing->second));

  const auto slot = [&](const std::string& name, at::Tensor& tensor) {
    describer.slot(first, "lbfgs." + name, tensor, Placement{});
  };
  const auto history = [&](const std::string& name, std::deque<at::Tensor>& tensors) {
    while (describer.object().stored_slot(weight, fmt::format("lbfgs.{}.{}", name, tensors.size())) != nullptr)
      tensors.emplace_back();
    for (size_t i = 0; i < tensors.size(); ++i) slot(fmt::format("{}.{}", name, i), tensors[i]);
  };
  slot("func_evals", draft->evaluations);
  slot("n_iter", draft->iterations);
  slot("t", draft->step_length);
  slot("d", draft->state.d());
  slot("H_diag", draft->state.H_diag());
  slot("prev_flat_grad", draft->state.prev_flat_grad());
  history("old_dirs", draft->state.old_dirs());
  history("old_stps", draft->state.old_stps());
  history("ro", draft->state.ro());
  if (loading)
    describer.description().restorers.emplace_back([&optimizer, draft] { install_history(optimizer, *draft); });
}

}  // namespace cairn
