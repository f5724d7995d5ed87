#include "base/fail.h"

namespace cairn {

void fail_formatted(Kind kind, fmt::string_view format, fmt::format_args arguments) {
  throw Error(kind, fmt::vformat(format, arguments));
}

}  // namespace cairn
