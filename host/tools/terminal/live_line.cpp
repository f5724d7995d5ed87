#include "terminal/live_line.h"

#include <unistd.h>

#include <cstdio>

#include "base/log.h"
#include "base/text.h"
#include "terminal/terminal.h"

namespace cairn {
namespace {

constexpr std::chrono::milliseconds kRedrawPeriod{100};

/// A line that wrapped could not be erased, and some terminals wrap at the last column.
std::string fit_to_terminal(LiveLine::Fields fields) {
  const size_t width = terminal_columns(STDERR_FILENO).value_or(80) - 1;
  while (fields.size() > 2 && join(fields, "  ").size() > width) fields.erase(fields.end() - 2);
  return join(fields, "  ").substr(0, width);
}

/// Uses a single write, so that another rank's output cannot land in the middle of the line.
void draw_live_line(const std::string& text) {
  if (!is_in_background(STDERR_FILENO)) std::fputs((std::string(kEraseLine) + text).c_str(), stderr);
}

}  // namespace

LiveLine::LiveLine(std::function<Fields()> describe) {
  if (!is_terminal(STDERR_FILENO) || !log::shows(log::Level::info)) return;
  drawing_ = std::async(std::launch::async, [describe = std::move(describe), stop = stop_.get_future()] {
    for (bool last = false; !last;) {
      last = stop.wait_for(kRedrawPeriod) == std::future_status::ready;
      draw_live_line(styled(fit_to_terminal(describe()), Style::bold, STDERR_FILENO));
    }
    draw_live_line("");
  });
}

LiveLine::~LiveLine() {
  if (!shown()) return;
  stop_.set_value();
  drawing_.wait();
}

}  // namespace cairn
