// Errors across the ABI: exceptions on this side, statuses on the other.
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "cairn/error.h"
#include "cairn/plugin.h"

namespace cairn {

/// A host function failed, and the plugin reported success all the same.
class IgnoredFailure : public Error {
 public:
  using Error::Error;
};

/// Remembers the first failure of the host functions that a plugin calls. That is the true cause of
/// whatever the plugin then reports, and fails the call even if the plugin reports nothing.
class Boundary {
 public:
  explicit Boundary(std::string plugin) : plugin_(std::move(plugin)) {}

  /// Runs the body of a host function. Thread-safe.
  cairn_status serve(cairn_message* message, const std::function<void()>& body) noexcept;
  /// Runs a call into the plugin, and throws if it failed.
  void call(const std::function<cairn_status(cairn_message*)>& function);

 private:
  std::string plugin_;
  std::mutex mutex_;
  std::optional<Error> failure_;
};

/// Copies a struct from a plugin, which may have been built with a shorter or longer version of it. Fields that the
/// plugin lacks are zero.
template <typename Struct>
Struct copy_sized_struct(const Struct* given) {
  Struct copy{};
  std::memcpy(&copy, given, std::min<size_t>(given->size, sizeof(Struct)));
  return copy;
}

/// Cuts text that is too long between two characters. `message` may be null.
void set_message(cairn_message* message, std::string_view text) noexcept;

inline std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace cairn
