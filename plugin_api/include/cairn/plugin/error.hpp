// Exceptions on the plugin's side of the ABI, statuses on the host's, and the passage between them.
#pragma once

#include <algorithm>
#include <cstring>
#include <exception>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>

#include "cairn/plugin.h"

namespace cairn::plugin {

/// Fails the current call with this status. Any other exception counts as CAIRN_FAILED.
class Error : public std::runtime_error {
 public:
  Error(cairn_status status, const std::string& text)
      : std::runtime_error(text), status_(status == CAIRN_OK ? CAIRN_FAILED : status) {}

  cairn_status status() const { return status_; }

 private:
  cairn_status status_;
};

namespace detail {

inline void set_message(cairn_message* message, std::string_view text) noexcept {
  size_t length = std::min(text.size(), sizeof message->text - 1);
  // Cutting inside a character would leave text that is not UTF-8.
  while (length > 0 && length < text.size() && (static_cast<unsigned char>(text[length]) & 0xC0U) == 0x80U) --length;
  std::copy_n(text.begin(), length, message->text);
  message->text[length] = '\0';
}

/// Runs plugin code on behalf of the host.
template <typename Body>
cairn_status guard(cairn_message* message, const Body& body) noexcept {
  try {
    body();
    return CAIRN_OK;
  } catch (const Error& error) {
    set_message(message, error.what());
    return error.status();
  } catch (const std::bad_alloc&) {
    set_message(message, "out of memory");
  } catch (const std::exception& error) {
    set_message(message, error.what());
  } catch (...) {
    set_message(message, "the plugin threw something that is not a std::exception");
  }
  return CAIRN_FAILED;
}

inline void check(cairn_status status, const cairn_message& message) {
  if (status == CAIRN_OK) return;
  const std::string_view buffer(message.text, sizeof message.text);
  throw Error(status, std::string(buffer.substr(0, buffer.find('\0'))));
}

/// Calls a host function whose last parameter is a message, and throws if it fails.
template <typename Function, typename... Arguments>
void call(Function function, Arguments... arguments) {
  cairn_message message;
  message.text[0] = '\0';
  check(function(arguments..., &message), message);
}

/// Adapts `bool visit(Value)`, which says whether to go on, to a host function's `visit` and `user`.
/// Those have no message, so an exception waits here until the host has returned.
template <typename Value, typename Visit>
class Visitor {
 public:
  explicit Visitor(const Visit& visit) : visit_(visit) {}

  static cairn_status visit(void* user, Value value) noexcept {
    auto& self = *static_cast<Visitor*>(user);
    try {
      if (self.visit_(value)) return CAIRN_OK;
    } catch (...) {
      self.thrown_ = std::current_exception();
    }
    self.stopped_ = true;
    return CAIRN_CANCELLED;
  }

  /// Takes what the host function returned, and throws if either side failed.
  void finish(cairn_status status, const cairn_message& message) const {
    if (thrown_) std::rethrow_exception(thrown_);
    if (!stopped_) check(status, message);
  }

 private:
  const Visit& visit_;
  std::exception_ptr thrown_;
  bool stopped_ = false;
};

}  // namespace detail
}  // namespace cairn::plugin
