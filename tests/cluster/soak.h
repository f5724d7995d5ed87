#pragma once

#include <cstdlib>

namespace cairn::test {

/// `make soak` and `make test-cluster` run every case of tests that otherwise run a few.
inline bool is_soak() { return std::getenv("CAIRN_SOAK") != nullptr; }

}  // namespace cairn::test
