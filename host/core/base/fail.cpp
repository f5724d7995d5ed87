#include "base/fail.h"

#include "base/text.h"

namespace cairn {

void fail_formatted(Kind kind, fmt::string_view format, fmt::format_args arguments) {
  // Whoever catches it may print it, and names in a checkpoint may come from anyone.
  throw Error(kind, printable_lines(fmt::vformat(format, arguments)));
}

}  // namespace cairn
