// Paths as users give them, in a config, on a command line or to the library.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace cairn {

/// For a URL, why it will not do and what will, as the rest of a sentence about it. The filesystem would take
/// "s3://bucket/run" for a local folder "s3:". So it would "s3:/bucket/run", which is what path libraries make of that.
std::optional<std::string> url_problem(std::string_view path);

/// With a leading ~ expanded. Throws a usage error for a URL, and for a relative path that has nowhere to start.
std::filesystem::path local_path(const std::string& path);

/// As it is for a shell that was in a folder when that was overwritten.
bool is_working_folder_gone();

}  // namespace cairn
