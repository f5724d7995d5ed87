// The text of hf_export's warnings, and how often they are given.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "cairn/plugin/host.hpp"

namespace cairn::plugin::hf_export {

/// Gives each warning once, however many plans and exports a stream makes.
class Warnings {
 public:
  explicit Warnings(Host host) : host_(host) {}

  /// Empty text is no warning.
  void warn(const std::string& text) {
    if (!text.empty() && given_.insert(text).second) host_.warn(text);
  }

 private:
  Host host_;
  std::set<std::string> given_;
};

/// "a, b, c", or for a long list its start and how many more there are.
inline std::string list_names(const std::vector<std::string>& names) {
  constexpr size_t kMostNamed = 100;
  std::string text;
  for (size_t i = 0; i < names.size() && i < kMostNamed; ++i) text.append(i == 0 ? "" : ", ").append(names[i]);
  return names.size() > kMostNamed ? text + " and " + std::to_string(names.size() - kMostNamed) + " more" : text;
}

}  // namespace cairn::plugin::hf_export
