// A config's text and its overrides, as one TOML document.
#pragma once

// TOML++ asserts on a table header such as "[!", just before it reports the error. A debug build would abort.
#define TOML_ASSERT(condition) static_assert(true)
#include <toml++/toml.h>

#include <filesystem>
#include <string>
#include <vector>

namespace cairn {

/// A key that an override has set has this as its origin, followed by the override's text.
inline constexpr std::string_view kOverride = "--set ";

/// The origin of a config that a program has built as tables. Its keys have no lines to speak of.
inline constexpr std::string_view kBuiltConfig = "the config";

/// Throws a usage error that says where the file or an override is not TOML.
toml::table read_document(const std::filesystem::path& file, const std::vector<std::string>& overrides);
/// The same for text that comes from no file. Messages call it `origin`.
toml::table parse_document(const std::string& text, const std::string& origin,
                           const std::vector<std::string>& overrides);

}  // namespace cairn
