// What to save of each thing that can be tracked. One object may be several at once, such as a module or an optimizer
// that is Stateful too. Whichever of them it is passed as, none of its state is left out.
#pragma once

#include "tracking/registry.h"

namespace cairn {

Registry::Object model_object(const std::string& name, const ModuleRef& module, Layout layout);
Registry::Object model_object(const std::string& name, const ModuleRef& module, torch::optim::Optimizer& optimizer,
                              Layout layout);
Registry::Object model_object(const std::string& name, const ModuleRef& module, Stateful& optimizer, Layout layout);
Registry::Object scheduler_object(const std::string& name, torch::optim::LRScheduler& scheduler);
Registry::Object stateful_object(const std::string& name, Stateful& object);

}  // namespace cairn
