// The border between Cairn's threads and the Python interpreter.
//
// Once the interpreter is shutting down, it ends any other thread that asks for the GIL, and to do so beneath C++
// frames aborts the process. So every way into Python leads through a gate, which closes at exit.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string>
#include <utility>

#include "base/fail.h"

namespace cairn::python {

namespace nb = nanobind;

/// Holds the GIL, on any thread, unless the gate has closed.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil();

  explicit operator bool() const { return gil_.has_value(); }

 private:
  std::optional<nb::gil_scoped_acquire> gil_;
};

/// Releases the GIL for a call that may wait. If the gate closes meanwhile, the thread sleeps until the process ends.
class WithoutGil {
 public:
  WithoutGil() : thread_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* thread_;
};

/// A Python object that any thread may let go of, with or without the GIL.
class Ref {
 public:
  explicit Ref(nb::object object) : object_(std::move(object)) {}
  Ref(const Ref&) = delete;
  Ref& operator=(const Ref&) = delete;
  ~Ref();

  /// To use it takes the GIL.
  nb::handle get() const { return object_; }

 private:
  nb::object object_;
};

/// The Error that stands for a Python exception. It takes the GIL.
Error error_from(const nb::python_error& exception);

/// Runs `work` with the GIL, on any thread. A Python exception comes out as an Error, which the core can pass on to the
/// other ranks.
template <typename Work>
auto call_python(const Work& work) {
  const WithGil gil;
  if (!gil) fail(Kind::cancelled, "the Python interpreter is shutting down");
  try {
    return work();
  } catch (const nb::python_error& exception) {
    throw error_from(exception);
  }
}

// Paths, messages and files cross as bytes, since they need not be UTF-8.
inline nb::bytes to_bytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }
inline std::string from_bytes(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

/// Adds what sets up the log and the exceptions, and what closes the gate.
void bind_interpreter(nb::module_& module);

}  // namespace cairn::python
