#pragma once

#include <atomic>

#include "base/fail.h"

namespace cairn::python {

/// Set when Ctrl-C has taken the caller away from a call that is still running. The caller may then change its tensors
/// at any time, so that call must end as soon as it can, and commit nothing.
class Interrupt {
 public:
  void set() { is_set_ = true; }
  void throw_if_set() const {
    if (is_set_) fail(Kind::cancelled, "it was interrupted");
  }

 private:
  std::atomic<bool> is_set_ = false;
};

}  // namespace cairn::python
