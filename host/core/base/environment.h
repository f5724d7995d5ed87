// The process's environment, and what it says of the user.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace cairn {

/// Empty if it is not set.
std::string environment_variable(const char* name);

std::string user_name();
/// CAIRN_HOST, or else the machine's hostname.
std::string host_name();

/// Replaces a leading ~ with the home folder.
std::filesystem::path expand_home(const std::string& path);

/// The folders and URLs that an environment variable lists, with colons between them.
std::vector<std::filesystem::path> places_in(const char* variable);
/// The same, but it throws a usage error for a URL.
std::vector<std::filesystem::path> folders_in(const char* variable);

}  // namespace cairn
