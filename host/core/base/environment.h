// The process's environment, and what it says of the user.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace cairn {

/// Empty if it is not set.
std::string environment_variable(const char* name);

std::string user_name();

/// Replaces a leading ~ with the home folder.
std::filesystem::path expand_home(const std::string& path);

/// The folders that an environment variable lists, with colons between them. Throws a usage error for a URL.
std::vector<std::filesystem::path> folders_in(const char* variable);

}  // namespace cairn
