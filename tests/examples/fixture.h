#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <set>
#include <string>
#include <vector>

#include "end_to_end/job.h"
#include "support/files.h"

namespace cairn::test {

/// A folder to run an example in, and ways to look at the checkpoints that it leaves there.
class ExampleTest : public testing::Test {
 protected:
  /// What is in a checkpoint's tensor files, read from their headers.
  struct Stored {
    int64_t elements = 0;
    std::set<int> writers;
  };

  /// What `cairn inspect --json` says.
  nlohmann::json inspect(const std::string& checkpoint) const;
  /// By key, over the files whose path in the checkpoint starts with `prefix`, such as "actor/optim".
  std::map<std::string, Stored> stored(const std::string& checkpoint, const std::string& prefix) const;
  /// Whether `cairn diff` finds every tensor equal, bit for bit.
  testing::AssertionResult identical(const std::string& first, const std::string& second) const;

  TemporaryFolder folder_;
};

/// The number that ends each line of stdout that starts with `prefix`.
std::vector<double> printed(const Outcome& outcome, const std::string& prefix);

}  // namespace cairn::test
