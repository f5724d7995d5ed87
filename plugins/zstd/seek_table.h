// The table that ends a file in zstd's seekable format. It is a skippable frame, so other decoders pass over it.
#pragma once

#include <string>

#include "encoding/frames.h"

namespace cairn::plugin {

/// Throws CAIRN_DAMAGED unless the frames fill the file and each is of a sane size.
FrameIndex read_seek_table(const Decoder& stored);
std::string encode_seek_table(const FrameIndex& index);

}  // namespace cairn::plugin
