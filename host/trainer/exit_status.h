// How the `cairn` program ends, besides with 0 and with kExitPreempted.
#pragma once

#include "cairn/error.h"

namespace cairn {

inline constexpr int kExitFailed = 1;
inline constexpr int kExitUsage = 2;
/// The number of the signal that killed a rank is added to this.
inline constexpr int kExitSignalBase = 128;

inline int exit_status_of(const Error& error) { return error.kind() == Error::Kind::usage ? kExitUsage : kExitFailed; }

}  // namespace cairn
