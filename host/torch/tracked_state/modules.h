#pragma once

#include "adapter/describer.h"

namespace cairn {

/// Describes a module's parameters and buffers.
Describe describe_module(const ModuleRef& module, Layout layout);

}  // namespace cairn
