// For planes with too many values for a nibble, such as fp16's exponent and first mantissa bits.
//
// Huffman decoding takes time for each bit, and gains nothing on a choice among equally likely values. So values
// are sorted by frequency into groups of 8: only the group is coded, and the place in it takes 3 raw bits.
#pragma once

#include <optional>

#include "planes/codes.h"
#include "planes/sample.h"

namespace cairn::plugin::planes {

/// Gives nothing unless the groups hold nearly all the values, and those in each are nearly equally frequent.
std::optional<Groups> choose_groups(const Sample& sample);

}  // namespace cairn::plugin::planes
