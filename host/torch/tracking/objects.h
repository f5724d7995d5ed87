// What to save of each thing that can be tracked. One object may be several at once, such as a module or an optimizer
// that is Stateful too. Whichever of them it is passed as, none of its state is left out.
#pragma once

#include "tracking/registry.h"

namespace cairn {

class SampleCursor;

Registry::Object model_object(const std::string& name, const ModuleRef& module, Layout layout);
Registry::Object model_object(const std::string& name, const ModuleRef& module, torch::optim::Optimizer& optimizer,
                              Layout layout);
Registry::Object model_object(const std::string& name, const ModuleRef& module, Stateful& optimizer, Layout layout);
Registry::Object scheduler_object(const std::string& name, torch::optim::LRScheduler& scheduler);
Registry::Object scheduler_object(const std::string& name, torch::optim::ReduceLROnPlateauScheduler& scheduler);
Registry::Object sampler_object(const std::string& name, const std::shared_ptr<SampleCursor>& cursor);
Registry::Object generator_object(const std::string& name, const at::Generator& generator);
Registry::Object stateful_object(const std::string& name, Stateful& object);

/// The model with a further optimizer.
Registry::Object with_optimizer(Registry::Object model, const std::string& name, torch::optim::Optimizer& optimizer);
Registry::Object with_optimizer(Registry::Object model, const std::string& name, Stateful& optimizer);

}  // namespace cairn
