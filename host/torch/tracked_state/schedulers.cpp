#include "tracked_state/schedulers.h"

#include <torch/optim/schedulers/lr_scheduler.h>
#include <torch/optim/schedulers/reduce_on_plateau_scheduler.h>

namespace cairn {
namespace {

/// The count is protected, but a pointer to it, formed in a derived class, works on any scheduler.
struct StepCountAccess : torch::optim::LRScheduler {
  static unsigned& of(torch::optim::LRScheduler& scheduler) { return scheduler.*(&StepCountAccess::step_count_); }
};

}  // namespace

namespace plateau {

using Scheduler = torch::optim::ReduceLROnPlateauScheduler;

struct Members {
  float* best;
  int* bad_epochs;
  int* cooldown;
  int* epoch;
};

Members members_of(Scheduler& scheduler);

/// The scheduler's state is private, and it has no save(). But C++ checks no access in the arguments of an explicit
/// instantiation, so the one below may name the members. If LibTorch renames one, this fails to compile.
template <auto kBest, auto kBadEpochs, auto kCooldown, auto kEpoch>
struct Access {
  friend Members members_of(Scheduler& scheduler) {
    return {&(scheduler.*kBest), &(scheduler.*kBadEpochs), &(scheduler.*kCooldown), &(scheduler.*kEpoch)};
  }
};

template struct Access<&Scheduler::best, &Scheduler::num_bad_epochs, &Scheduler::cooldown_counter,
                       &Scheduler::last_epoch>;

}  // namespace plateau

Describe describe_step_scheduler(torch::optim::LRScheduler& scheduler) {
  return [&steps = StepCountAccess::of(scheduler)](Describer& describer) {
    describer.values().bind_as<int64_t>("steps", steps);
  };
}

Describe describe_plateau_scheduler(plateau::Scheduler& scheduler, bool may_be_absent) {
  return [members = plateau::members_of(scheduler), may_be_absent](Describer& describer) {
    ValueDescriber& values = describer.values();
    const auto& stored = describer.description().stored;
    if (may_be_absent && stored != nullptr && !stored->values.contains(values.key("cairn.best"))) return;
    values.bind_as<double>("cairn.best", *members.best);
    values.bind_as<int64_t>("cairn.bad_epochs", *members.bad_epochs);
    values.bind_as<int64_t>("cairn.cooldown", *members.cooldown);
    values.bind_as<int64_t>("cairn.epoch", *members.epoch);
  };
}

}  // namespace cairn
