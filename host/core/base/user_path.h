// Paths as users give them, in a config, on a command line or to the library.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace cairn {

// These two say why a path cannot be used and what to do, in words that follow the path in a message.

/// For a file that must be on a filesystem. Unchecked, "s3://bucket/run" would name a local folder "s3:".
/// "s3:/bucket/run" counts as a URL too, because path libraries drop the second slash.
std::optional<std::string> url_problem(std::string_view path);
/// For a place: a run, checkpoint or model folder, which may be a URL if that is well formed.
std::optional<std::string> place_problem(std::string_view path);

// These two expand a leading ~. They throw a usage error for such a problem, and for a relative path if the working
// folder is gone.

std::filesystem::path local_path(const std::string& path);
std::filesystem::path place_path(const std::string& path);

/// For showing text that has a URL in it, in case that has the form SCHEME://USER:PASSWORD@HOST.
std::string without_password(const std::string& text);

/// Whether the working folder has been deleted, as happens to a shell inside a checkpoint that is overwritten.
bool is_working_folder_gone();

}  // namespace cairn
