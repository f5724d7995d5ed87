// The shipped plugins and the host share this header, and it is not installed.
#pragma once

#include <string>
#include <string_view>

namespace cairn {

/// Whether a name from a manifest, an index or a config is a path inside its folder, going by its text alone.
inline bool stays_inside(std::string_view name) {
  const std::string framed = std::string("/").append(name).append("/");
  return name.find('\0') == std::string_view::npos && framed.find("//") == std::string::npos &&
         framed.find("/./") == std::string::npos && framed.find("/../") == std::string::npos;
}

}  // namespace cairn
