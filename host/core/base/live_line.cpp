#include "base/live_line.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "base/log.h"
#include "base/terminal.h"
#include "base/text.h"

namespace cairn {
namespace {

constexpr std::chrono::milliseconds kRedrawPeriod{100};

/// A line that wrapped could not be erased, and some terminals wrap at the last column.
std::string fit_to_terminal(LiveLine::Fields fields) {
  const size_t width = terminal_columns(STDERR_FILENO).value_or(80) - 1;
  while (fields.size() > 2 && join(fields, "  ").size() > width) fields.erase(fields.end() - 2);
  return join(fields, "  ").substr(0, width);
}

/// In one write, which no other rank's can cut into. A job in the background leaves the shell's prompt alone.
void draw_live_line(const std::string& text) {
  if (const pid_t foreground = tcgetpgrp(STDERR_FILENO); foreground > 0 && foreground != getpgrp()) return;
  std::fputs((std::string(kEraseLine) + text).c_str(), stderr);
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

std::string format_duration(double seconds) {
  const int64_t whole = std::llround(std::min(seconds, kLongestDuration));
  const int64_t minutes = whole / 60;
  const int64_t hours = minutes / 60;
  if (minutes == 0) return fmt::format("{}s", whole);
  if (hours == 0) return fmt::format("{}m {:02}s", minutes, whole % 60);
  if (hours < 24) return fmt::format("{}h {:02}m", hours, minutes % 60);
  return fmt::format("{}d {:02}h", hours / 24, hours % 24);
}

}  // namespace cairn
