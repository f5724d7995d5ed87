#include "binding/interpreter.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "base/clock.h"
#include "base/log.h"

namespace cairn::python {
namespace {

std::atomic<bool> gate_closed = false;
std::atomic<int> threads_inside = 0;

bool enter_gate() {
  ++threads_inside;
  if (!gate_closed) return true;
  --threads_inside;
  return false;
}

void close_gate(double patience) {
  gate_closed = true;
  log::set_sink({});
  const nb::gil_scoped_release so_that_they_can_leave;
  for (const double until = steady_seconds() + patience; threads_inside > 0 && steady_seconds() < until;)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

/// The module cairn._errors, which is never let go of.
nb::handle& errors_module() {
  static nb::handle module;
  return module;
}

void raise_in_python(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    const nb::object raised = errors_module().attr("from_core")(static_cast<int>(error.kind()), to_bytes(error.what()));
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

void send_log_to(nb::callable write) {
  log::set_sink([write = std::make_shared<Ref>(std::move(write))](log::Level level, const std::string& message) {
    const WithGil gil;
    if (!gil) return;
    try {
      write->get()(static_cast<int>(level), to_bytes(message));
    } catch (nb::python_error& exception) {
      exception.discard_as_unraisable(write->get());
    }
  });
}

}  // namespace

WithGil::WithGil() {
  if (enter_gate()) gil_.emplace();
}

WithGil::~WithGil() {
  if (!gil_) return;
  gil_.reset();
  --threads_inside;
}

WithoutGil::~WithoutGil() {
  while (!enter_gate()) pause();
  PyEval_RestoreThread(thread_);
  --threads_inside;
}

Ref::~Ref() {
  if (const WithGil gil; gil) {
    object_.reset();
  } else {
    object_.release();
  }
}

Error error_from(const nb::python_error& exception) {
  const nb::object described = errors_module().attr("to_core")(exception.value());
  return {static_cast<Kind>(nb::cast<int>(described[0])), from_bytes(nb::cast<nb::bytes>(described[1]))};
}

void bind_interpreter(nb::module_& module) {
  errors_module() = nb::module_::import_("cairn._errors").release();
  nb::register_exception_translator(raise_in_python);
  // A forked child has none of the threads that were inside.
  pthread_atfork(nullptr, nullptr, [] { threads_inside = 0; });
  module.def("close_gate", close_gate);
  module.def("send_log_to", send_log_to);
  module.def("show_debug_log", [](bool show) { log::set_level(show ? log::Level::debug : log::Level::info); });
}

}  // namespace cairn::python
