// The extension module cairn._core. It is private to the package, and cairn/_core.pyi documents it.
#include <nanobind/stl/string_view.h>

#include "binding/child_signals.h"
#include "binding/copy_queues.h"
#include "binding/describer.h"
#include "binding/session.h"
#include "binding/weights_reader.h"
#include "cairn/model_files.hpp"

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter
NB_MODULE(_core, module) {
  using namespace cairn::python;
  // At exit, a Checkpointer that cannot be closed is left as it is on purpose.
  nb::set_leak_warnings(false);
  module.attr("VERSION") = CAIRN_VERSION;
  nb::list dtypes;
  for (const cairn::NamedDtype& dtype : cairn::kDtypes) dtypes.append(dtype.name);
  module.attr("DTYPES") = dtypes;
  bind_interpreter(module);
  bind_describer(module);
  bind_session(module);
  bind_weights_reader(module);
  module.def("obey_only_parent", obey_only_parent);
  module.def("set_training_stream", set_training_stream);
  module.def("is_tokenizer_file", cairn::is_tokenizer_file);
  module.def("is_processor_file", cairn::is_processor_file);
}
