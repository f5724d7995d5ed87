#pragma once

#include <cstdint>
#include <string_view>

namespace cairn::trainer {

/// A seed for one use of randomness, such as ("dropout", rank), unrelated to that of any other use.
/// It is the same on every machine and in every release, because resumed runs depend on it.
uint64_t derive_seed(uint64_t seed, std::string_view purpose, uint64_t index = 0);

}  // namespace cairn::trainer
