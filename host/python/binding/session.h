// The engine and all that it needs, as the class cairn._core.Session.
#pragma once

#include "binding/interpreter.h"

namespace cairn::python {

void bind_session(nb::module_& module);

}  // namespace cairn::python
