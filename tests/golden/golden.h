// The golden checkpoints, and what Python's libraries found in them when they were made.
#pragma once

#include <map>
#include <span>
#include <string>

#include "state/declaration.h"
#include "support/files.h"

namespace cairn::test {

/// By key, a tensor's dtype, shape and CRC-32, as in "float32[2, 3] 0a1b2c3d".
using Digests = std::map<std::string, std::string>;

std::string digest_of(const TensorInfo& tensor, std::span<const std::byte> bytes);
/// Of each tensor that has data of its own, as today's readers load it.
Digests digests_in(const std::filesystem::path& checkpoint);

/// A copy of all that one version wrote, for a test to do as it likes with.
class Golden : public TemporaryFolder {
 public:
  explicit Golden(const std::string& version = "1.0");

  /// `checkpoint` is relative, as in "gpt2/planes/step-12".
  Digests expected(const std::string& checkpoint) const;
};

}  // namespace cairn::test
