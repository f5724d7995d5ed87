#include "binding/on_caller.h"

namespace cairn::python {

void OnCaller::run(const std::function<void()>& work) const {
  call_python([&] { run_on_caller_.get()(nb::cpp_function([&work] { work(); })); });
}

LocalState OnCaller::capture(const std::vector<std::string>& names) {
  LocalState state;
  run([&] { state = tracked_.capture(names); });
  return state;
}

Restore OnCaller::prepare(const std::vector<std::string>& names, const Stored& stored) {
  Restore restore;
  run([&] { restore = tracked_.prepare(names, stored); });
  restore.apply = [this, apply = std::move(restore.apply)] { run(apply); };
  return restore;
}

Expected OnCaller::expect() {
  Expected expected;
  run([&] { expected = tracked_.expect(); });
  return expected;
}

}  // namespace cairn::python
