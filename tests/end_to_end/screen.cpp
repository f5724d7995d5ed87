#include "end_to_end/screen.h"

#include <stdexcept>
#include <string_view>
#include <utility>

namespace cairn::test {

Screen::Screen(const std::string& output) {
  std::string line;
  for (std::string_view rest = output; !rest.empty();) {
    size_t length = 1;
    if (rest.starts_with("\r\033[K")) {
      if (!line.empty()) erased.push_back(std::exchange(line, {}));
      length = 4;
    } else if (rest.starts_with("\r\n")) {
      lines.push_back(std::exchange(line, {}));
      length = 2;
    } else if (rest.starts_with("\033[")) {
      length = rest.find_first_not_of("0123456789", 2) + 1;
      if (length == 0 || rest[length - 1] != 'm') throw std::runtime_error("an unknown escape sequence in " + output);
      styled = true;
    } else {
      line += rest.front();
    }
    rest.remove_prefix(length);
  }
  if (!line.empty()) lines.push_back(line);
}

}  // namespace cairn::test
