// Objects that stand for modules and optimizers, as the dicts that their state_dict() would give.
#pragma once

#include "torch_files/value.h"

namespace cairn::plugin::torch_files {

/// Turns a pickled nn.Module, a TorchScript object or an archive of LibTorch's into a dict of its members, and an
/// optimizer's archive into what Python's optimizer.state_dict() gives. Leaves any other object as it is.
void finish_module(Value& object, Values& values);

}  // namespace cairn::plugin::torch_files
