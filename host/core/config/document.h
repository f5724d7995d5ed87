// A config's text and its overrides, as one TOML document.
#pragma once

#include <toml++/toml.h>

#include <filesystem>
#include <string>
#include <vector>

namespace cairn {

/// How the origin of what an override has set starts. The override follows.
inline constexpr std::string_view kOverride = "--set ";

/// Throws a usage error that says where the file or an override is not TOML.
toml::table read_document(const std::filesystem::path& file, const std::vector<std::string>& overrides);

}  // namespace cairn
