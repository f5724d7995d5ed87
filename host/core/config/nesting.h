#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace cairn {

inline constexpr size_t kMaxTomlDepth = 64;

/// The first line on which a key, a value or a table's header is nested deeper than kMaxTomlDepth. The parser limits
/// brackets but not the dots in keys, and takes stack for each. Text that is not TOML is left to that parser.
std::optional<size_t> line_nested_too_deep(std::string_view toml);

}  // namespace cairn
