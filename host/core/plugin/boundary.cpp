#include "plugin/boundary.h"

#include <utility>

#include "base/activity.h"
#include "base/fail.h"
#include "base/text.h"
#include "cairn/plugin/error.hpp"

namespace cairn {
namespace {

cairn_status status_of(Kind kind) {
  switch (kind) {
    case Kind::usage:
      return CAIRN_INVALID;
    case Kind::damaged:
      return CAIRN_DAMAGED;
    case Kind::io:
      return CAIRN_IO_ERROR;
    case Kind::cancelled:
      return CAIRN_CANCELLED;
    default:
      return CAIRN_FAILED;
  }
}

}  // namespace

void set_message(cairn_message* message, std::string_view text) noexcept {
  if (message != nullptr) plugin::detail::set_message(message, text);
}

cairn_status Boundary::serve(cairn_message* message, const std::function<void()>& body) noexcept {
  ++activity();
  try {
    body();
    return CAIRN_OK;
  } catch (const std::exception& exception) {
    const auto* error = dynamic_cast<const Error*>(&exception);
    const Kind kind = error != nullptr ? error->kind() : Kind::failed;
    set_message(message, exception.what());
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_.emplace(kind, exception.what());
    return status_of(kind);
  }
}

void Boundary::call(const std::function<cairn_status(cairn_message*)>& function) {
  cairn_message message{};
  const cairn_status status = function(&message);
  if (const std::optional<Error> failure = std::exchange(failure_, std::nullopt)) {
    if (status == CAIRN_OK) throw IgnoredFailure(failure->kind(), failure->what());
    throw Error(failure->kind(), failure->what());
  }
  if (status == CAIRN_OK) return;

  std::string text(message.text, strnlen(message.text, sizeof message.text));
  if (text.empty()) text = "failed with status " + std::to_string(status) + " and no message";
  // CAIRN_CANCELLED counts as a failure here. Only the host can cancel, and cancellations are not reported.
  Kind kind = Kind::failed;
  if (status == CAIRN_INVALID) kind = Kind::usage;
  if (status == CAIRN_DAMAGED || status == CAIRN_NOT_FOUND) kind = Kind::damaged;
  if (status == CAIRN_IO_ERROR) kind = Kind::io;
  fail(kind, "{}: {}", plugin_, printable(text));
}

}  // namespace cairn
