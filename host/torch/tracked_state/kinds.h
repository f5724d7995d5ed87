// Every kind of state that Checkpointer::track takes. To add one, write its describe_...() in a file of this folder
// (sampler.cpp is a short example), make its TrackedObject here, and give Checkpointer an overload of track().
//
// One object may be of several kinds, such as a module or an optimizer that is Stateful too. Whichever of them it is
// passed as, none of its state is left out.
#pragma once

#include "cairn/checkpointer.h"
#include "tracking/registry.h"

namespace cairn {

class SampleCursor;

TrackedObject model_object(const std::string& name, const ModuleRef& module, Layout layout);
TrackedObject model_object(const std::string& name, const ModuleRef& module, torch::optim::Optimizer& optimizer,
                           Layout layout);
TrackedObject model_object(const std::string& name, const ModuleRef& module, Stateful& optimizer, Layout layout);
TrackedObject scheduler_object(const std::string& name, torch::optim::LRScheduler& scheduler);
TrackedObject scheduler_object(const std::string& name, torch::optim::ReduceLROnPlateauScheduler& scheduler);
TrackedObject sampler_object(const std::string& name, const std::shared_ptr<SampleCursor>& cursor);
TrackedObject generator_object(const std::string& name, const at::Generator& generator);
TrackedObject stateful_object(const std::string& name, Stateful& object);
TrackedObject described_object(const std::string& name, std::function<void(State&)> describe);

/// The model with a further optimizer.
TrackedObject with_optimizer(TrackedObject model, const std::string& name, torch::optim::Optimizer& optimizer);
TrackedObject with_optimizer(TrackedObject model, const std::string& name, Stateful& optimizer);

}  // namespace cairn
