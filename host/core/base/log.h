// Cairn's log. It writes plain lines to stderr, unless the program that embeds the core gives it another sink.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace cairn::log {

enum class Level : uint8_t { debug, info, warning, error };

/// Receives each message that the log shows, without a time, a label or a final newline. It may be called from any
/// thread, and from several at once. No lock of the log is held meanwhile. It must not throw.
using Sink = std::function<void(Level level, const std::string& message)>;

/// Sends the log to `sink` from now on, or back to stderr if that is empty. A call of the old sink that is under way
/// on another thread still finishes, and the old sink lives until then.
void set_sink(Sink sink);

/// Shows only messages of this level or above. Until it is called, CAIRN_LOG=debug|info|warning|error|off decides.
void set_level(Level level);
bool shows(Level level);

/// For a sink that writes lines as the default one does: spdlog's pattern, and what goes before the message.
inline constexpr const char* kLinePattern = "%H:%M:%S %v";
std::string_view label_of(Level level);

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
