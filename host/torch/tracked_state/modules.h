#pragma once

#include "adapter/describer.h"
#include "adapter/outliner.h"

namespace cairn {

/// Describes a module's parameters and buffers.
Describe describe_module(const ModuleRef& module, Layout layout);
/// Empty for a module that has more state than that.
OutlinePart outline_module(const ModuleRef& module);

}  // namespace cairn
