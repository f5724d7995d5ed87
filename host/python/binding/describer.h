// The core's ObjectDescriber, as the class cairn._core.Describer. _core.pyi says what its functions do.
#pragma once

#include "binding/interpreter.h"
#include "binding/interrupt.h"
#include "tracking/registry.h"

namespace cairn::python {

/// A part that calls a Python function with a Describer. It must run with the GIL.
TrackedObject::Part part_of(nb::callable describe, const Interrupt& interrupt);

/// The same for a cairn._outline.Outliner.
MakeOutline outline_from(nb::callable outliner, const Interrupt& interrupt);

/// Gives what a Python function returns for the indexes of the GPUs in use: a dict of cairn._random.Generator.
Registry::FindGenerators generators_from(nb::callable find);

void bind_describer(nb::module_& module);

}  // namespace cairn::python
