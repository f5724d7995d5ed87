#pragma once

#include <filesystem>

namespace cairn {

/// Names a file or a folder in a Store.
using Path = std::filesystem::path;

/// The absolute path, with no "." or ".." and no trailing slash. Links are left as they are.
Path normal_path(const Path& path);

/// Whether `inner` is `outer` or lies below it, going only by the text of the two.
bool lies_within(const Path& inner, const Path& outer);

}  // namespace cairn
