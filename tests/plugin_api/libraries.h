// Where the build puts each kind of plugin.
#pragma once

#include <filesystem>
#include <string>

namespace cairn::test {

inline const std::filesystem::path kShipped = CAIRN_BUILD_DIR "/lib/cairn/plugins";
inline const std::filesystem::path kStartingPoints = CAIRN_BUILD_DIR "/tests/plugins";
inline const std::filesystem::path kOtherVersions = CAIRN_BUILD_DIR "/tests/abi_plugins";
inline const std::filesystem::path kBroken = CAIRN_BUILD_DIR "/tests/broken_plugins";

inline std::string file_of(const std::string& plugin) { return "libcairn_" + plugin + ".so"; }

}  // namespace cairn::test
