#pragma once

#include <string>
#include <vector>

#include "fake_host/host.h"

namespace cairn::test {

inline Instance shipped(const std::string& name, const Texts& options = {}) {
  return Instance(load_plugin(CAIRN_PLUGIN_DIR "/libcairn_" + name + ".so"), options);
}

template <typename Value>
std::vector<std::string> keys_of(const std::map<std::string, Value>& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& [key, value] : map) keys.push_back(key);
  return keys;
}

}  // namespace cairn::test
