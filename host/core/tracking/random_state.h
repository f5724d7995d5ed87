// Saves and restores a rank's default random number generators.
#pragma once

#include "tracking/description.h"

namespace cairn {

/// One of a framework's generators.
class RandomGenerator {
 public:
  virtual ~RandomGenerator() = default;

  virtual std::string state() = 0;
  virtual void set_state(std::string state) = 0;
  virtual void seed(uint64_t seed) = 0;
};

/// By the key of the per-rank value that holds each one's state, such as "cairn/random/cpu".
using RandomGenerators = std::map<std::string, std::shared_ptr<RandomGenerator>>;

/// A generator whose state is not stored, as on a new rank or after a move from CPUs to GPUs, is seeded from
/// `run_seed`, the step and the rank. Describe these last, since another restorer may draw random numbers.
void describe_random_state(Description& description, const RandomGenerators& generators, int64_t run_seed);

}  // namespace cairn
