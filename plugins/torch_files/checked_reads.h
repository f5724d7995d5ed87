// Reads parts of storages, and verifies the storages' CRCs with as little further reading as it can.
#pragma once

#include <set>
#include <vector>

#include "cairn/plugin/host.hpp"
#include "torch_files/stored_tensor.h"

namespace cairn::plugin::torch_files {

struct StorageRange {
  Storage* storage;
  uint64_t offset;
  uint64_t count;
  char* destination;
};

/// Storages that have been read from, and are not verified yet.
using Unverified = std::set<Storage*>;

/// Each range that goes on where its storage's running CRC stopped is added to that, so a storage that is read from
/// start to end is verified on the way. The others are put in `unverified`.
void read_ranges(Host host, const Source& source, std::vector<StorageRange> ranges, Unverified& unverified);

/// Reads whatever the running CRCs have not covered.
void verify(Host host, const Source& source, const Unverified& storages);

}  // namespace cairn::plugin::torch_files
