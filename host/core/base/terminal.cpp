#include "base/terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>

namespace cairn {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

bool is_terminal(int descriptor) {
  return isatty(descriptor) == 1 && !variable("TERM").empty() && variable("TERM") != "dumb";
}

std::optional<size_t> terminal_columns(int descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

std::string styled(std::string_view text, Style style, int descriptor) {
  if (style == Style::plain || text.empty() || !variable("NO_COLOR").empty() || !is_terminal(descriptor)) {
    return std::string(text);
  }
  return fmt::format("\033[{}m{}\033[0m", static_cast<int>(style), text);
}

}  // namespace cairn
