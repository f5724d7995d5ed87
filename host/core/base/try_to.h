#pragma once

#include <functional>
#include <string_view>

#include "base/log.h"
#include "cairn/error.h"

namespace cairn {

/// For work that no checkpoint depends on: a failure is logged as "could not WHAT", and goes no further.
inline void try_to(std::string_view what, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    log::warning("could not {}: {}", what, error.what());
  }
}

}  // namespace cairn
