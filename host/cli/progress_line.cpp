#include "progress_line.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/log.h"
#include "base/text.h"

namespace cairn::cli {

ProgressLine::ProgressLine(std::string activity, uint64_t total_bytes)
    : activity_(std::move(activity)), total_(std::max<uint64_t>(total_bytes, 1)), live_(isatty(STDERR_FILENO) == 1) {}

ProgressLine::~ProgressLine() {
  if (live_ && percent_ > 0) std::fputs("\r\033[K", stderr);
}

void ProgressLine::add(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  done_ = std::min(done_ + bytes, total_);
  const uint64_t before = std::exchange(percent_, 100 * done_ / total_);
  const std::string text = fmt::format("{}: {}% of {}", activity_, percent_, format_size(total_));
  if (live_ && percent_ != before) fmt::print(stderr, "\r{}", text);
  if (!live_ && percent_ / 10 != before / 10) log::info("{}", text);
}

}  // namespace cairn::cli
