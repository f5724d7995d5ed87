// What stdout and stderr can show.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cairn {

/// Takes the cursor to the start of its line, and empties that line.
inline constexpr std::string_view kEraseLine = "\r\033[K";

/// Whether the descriptor leads to a terminal that understands escape sequences.
bool is_terminal(int descriptor);

/// Whether this process is a background job of that terminal, whose last line may then be the shell's prompt.
bool is_in_background(int descriptor);

/// Nothing for a pipe, a file or a terminal of unknown size.
std::optional<size_t> terminal_columns(int descriptor);

/// The values are those of the escape sequences.
enum class Style : uint8_t { plain = 0, bold = 1, red = 31, green = 32, yellow = 33 };

/// The text in that style if it goes to a terminal and NO_COLOR is not set, and else as it is.
std::string styled(std::string_view text, Style style, int descriptor);

}  // namespace cairn
