// Reads a model's weights with no run around them, as the class cairn._core.WeightsReader.
#pragma once

#include "binding/interpreter.h"

namespace cairn::python {

void bind_weights_reader(nb::module_& module);

}  // namespace cairn::python
