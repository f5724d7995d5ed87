#pragma once

#include <filesystem>

namespace cairn {

/// Names a file or a folder in a Store. It may be a URL.
using Path = std::filesystem::path;

/// With no "." or "..", going only by its text. Unlike Path::lexically_normal, it keeps the two slashes of a URL.
Path without_dots(const Path& path);

/// Where `relative` leads from a folder, going only by the text. Empty if it is empty, or leads out of a bucket.
Path follow_relative(const Path& folder, const Path& relative);

/// The absolute path, with no "." or ".." and no trailing slash. Links are left as they are.
Path normal_path(const Path& path);

/// Whether `inner` is `outer` or lies below it, going only by the text of the two.
bool lies_within(const Path& inner, const Path& outer);

}  // namespace cairn
