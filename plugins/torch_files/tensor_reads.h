// Fills requests for slices from chunks and views, in bounded memory.
#pragma once

#include <span>

#include "cairn/plugin/host.hpp"
#include "cairn/plugin/loading.hpp"
#include "torch_files/checked_reads.h"
#include "torch_files/stored_tensor.h"

namespace cairn::plugin::torch_files {

/// Requests index `tensors`. The bytes can be relied on once the storages that this gives have been verified.
Unverified read_tensors(Host host, const Source& source, std::span<StoredTensor* const> tensors, Requests requests);

}  // namespace cairn::plugin::torch_files
