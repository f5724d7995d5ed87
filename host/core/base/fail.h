// Short ways to throw a formatted cairn::Error.
#pragma once

#include <fmt/format.h>

#include "cairn/error.h"

namespace cairn {

using Kind = Error::Kind;

[[noreturn]] void fail_formatted(Kind kind, fmt::string_view format, fmt::format_args arguments);

template <typename... Arguments>
[[noreturn]] void fail(Kind kind, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  fail_formatted(kind, format, fmt::make_format_args(arguments...));
}

}  // namespace cairn
