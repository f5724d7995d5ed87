#include "data/seed.h"

#include <xxhash.h>

namespace cairn::trainer {

uint64_t derive_seed(uint64_t seed, std::string_view purpose, uint64_t index) {
  return XXH3_64bits_withSeed(&index, sizeof index, XXH3_64bits_withSeed(purpose.data(), purpose.size(), seed));
}

}  // namespace cairn::trainer
