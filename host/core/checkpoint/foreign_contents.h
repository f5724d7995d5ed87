// All that another program's checkpoint holds, whether it is read from that program's files or from a conversion.
#pragma once

#include "checkpoint/checkpoint.h"
#include "foreign/contents.h"

namespace cairn {

/// Empty unless it is another program's checkpoint with more than weights, or a conversion of one.
std::string_view foreign_contents_of(const Checkpoint& checkpoint);

/// The values at or below `top` that the plugin could not read.
std::vector<const Node*> unread_in(const Node& top);
/// The tensors at or below `top`, by their indices in Contents::catalog().
std::vector<size_t> tensors_in(const Node& top);

}  // namespace cairn
