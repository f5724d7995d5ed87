// A Path may also be a URL, SCHEME://BUCKET/KEY. Appending to one and taking its parent work as for any other.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/path.h"

namespace cairn {

struct Url {
  std::string scheme;
  std::string bucket;
  std::string key;  ///< as it was written; empty for the bucket itself

  /// SCHEME://BUCKET.
  std::string root() const { return scheme + "://" + bucket; }
};

/// Takes only lower case, and no single letter.
bool is_scheme(std::string_view text);

/// Nothing for a path on a filesystem.
std::optional<Url> parse_url(const Path& path);
bool is_url(const Path& path);

}  // namespace cairn
