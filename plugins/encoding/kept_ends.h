#pragma once

#include <memory>

#include "encoding/encoding.h"

namespace cairn::plugin {

/// Reads the first and the last few KiB of a file at once, and keeps them. Opening a compressed file takes several
/// small reads at each end, and each would otherwise cost one of the host's blocks.
std::unique_ptr<Decoder> with_ends_kept(std::unique_ptr<Decoder> file);

}  // namespace cairn::plugin
