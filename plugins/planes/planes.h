// The planes format: tensors in independent chunks, each split into byte planes, whole or as its difference
// from a base. Both directions work in parallel and hold a few chunks a thread. docs/compression.md has the layout.
//
//     encoder, decoder -> table
//                      -> chunk -> plane -> strand (zstd)
#pragma once

#include <memory>
#include <optional>

#include "cairn/plugin/base.hpp"
#include "encoding/encoding.h"
#include "planes/contents.h"

namespace cairn::plugin::planes {

/// Takes exactly the bytes that `contents` describes. `level` is zstd's, for all that is not split into
/// planes. The stored bytes depend on neither the number of threads nor the CPU.
std::unique_ptr<Encoder> encoder(Host host, std::unique_ptr<Encoder> stored, Contents contents,
                                 std::optional<Base> base, int level);

/// Throws CAIRN_INVALID if the file holds differences and there is no base.
std::unique_ptr<Decoder> decoder(Host host, std::unique_ptr<Decoder> stored, std::optional<Base> base);

}  // namespace cairn::plugin::planes
