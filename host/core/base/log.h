// Cairn's log: lines on stderr. CAIRN_LOG=debug|info|warning|error|off sets how many.
#pragma once

#include <fmt/format.h>

#include <cstdint>

namespace cairn::log {

enum class Level : uint8_t { debug, info, warning, error };

bool shows(Level level);

/// On a terminal, has each line erase what it starts on. That may be the LiveLine of another rank.
void make_way_for_a_live_line();

/// Control characters are escaped, since names in a checkpoint may come from anyone.
void write(Level level, fmt::string_view format, fmt::format_args arguments);

template <typename... Arguments>
void debug(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::debug, format, fmt::make_format_args(arguments...));
}

template <typename... Arguments>
void info(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::info, format, fmt::make_format_args(arguments...));
}

template <typename... Arguments>
void warning(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::warning, format, fmt::make_format_args(arguments...));
}

template <typename... Arguments>
void error(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write(Level::error, format, fmt::make_format_args(arguments...));
}

}  // namespace cairn::log
