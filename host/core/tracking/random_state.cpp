#include "tracking/random_state.h"

#include <array>

#include "base/checksum.h"

namespace cairn {

void describe_random_state(Description& description, const RandomGenerators& generators, int64_t run_seed) {
  if (!description.loading()) {
    for (const auto& [key, generator] : generators) description.state.rank_values[key] = generator->state();
    return;
  }
  if (description.weights_only()) return;
  const Stored& stored = *description.stored;
  const std::array<int64_t, 3> identity{run_seed, stored.step, description.rank};
  uint64_t fresh_seed = checksum(identity.data(), sizeof identity);
  for (const auto& [key, generator] : generators) {
    const auto saved = stored.rank_values.find(key);
    if (stored.new_rank || saved == stored.rank_values.end()) {
      description.restorers.emplace_back([generator, fresh_seed] { generator->seed(fresh_seed); });
    } else {
      description.restorers.emplace_back(
          [generator, state = std::get<std::string>(saved->second)] { generator->set_state(state); });
    }
    fresh_seed = checksum(key.data(), key.size(), fresh_seed);
  }
}

}  // namespace cairn
