// Paths as users give them, in a config, on a command line or to the library.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace cairn {

/// If the path is a URL, says why it cannot be used and what to do, in words that follow the path in a message.
/// Unchecked, "s3://bucket/run" would name a local folder "s3:". "s3:/bucket/run" counts as a URL too, because path
/// libraries drop the second slash.
std::optional<std::string> url_problem(std::string_view path);

/// Expands a leading ~. Throws a usage error for a URL, and for a relative path if the working folder is gone.
std::filesystem::path local_path(const std::string& path);

/// Whether the working folder has been deleted, as happens to a shell inside a checkpoint that is overwritten.
bool is_working_folder_gone();

}  // namespace cairn
