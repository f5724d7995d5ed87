// A strand is a u32 size and that many bytes: a zstd frame, or the bytes themselves if that is no larger.
// Its reader must know how many bytes it stands for.
#pragma once

#include <cstdint>
#include <span>

#include "planes/cursor.h"

namespace cairn::plugin::planes {

using Values = std::span<const uint8_t>;

// The output of each of these needs room for twice the values plus 1 KiB. With less, zstd takes a slower path.

void write_raw(Values values, Output& output);
/// For values that are unevenly distributed but have no runs or repeats, as in weights.
void write_huffman(Values values, Output& output);
/// Also looks for matches, at zstd's `level`.
void write_matched(Values values, int level, Output& output);

/// Gives `count` values, which lie either in the input or in `buffer`.
const uint8_t* read_strand(Input& input, size_t count, uint8_t* buffer);

}  // namespace cairn::plugin::planes
