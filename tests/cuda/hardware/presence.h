#pragma once

namespace cairn::test {

inline constexpr const char* kNoGpu = "this machine has no NVIDIA GPU";

/// 0 without a driver. Throws if there is one that cannot serve this build, which must not pass for a skip.
int count_gpus();

}  // namespace cairn::test
