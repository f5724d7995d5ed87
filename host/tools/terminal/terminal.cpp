#include "terminal/terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/environment.h"

namespace cairn {

bool is_terminal(int descriptor) {
  const std::string kind = environment_variable("TERM");
  return isatty(descriptor) == 1 && !kind.empty() && kind != "dumb";
}

bool is_in_background(int descriptor) {
  const pid_t foreground = tcgetpgrp(descriptor);
  return foreground > 0 && foreground != getpgrp();
}

std::optional<size_t> terminal_columns(int descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

std::string styled(std::string_view text, Style style, int descriptor) {
  if (style == Style::plain || text.empty() || !environment_variable("NO_COLOR").empty() || !is_terminal(descriptor)) {
    return std::string(text);
  }
  return fmt::format("\033[{}m{}\033[0m", static_cast<int>(style), text);
}

}  // namespace cairn
