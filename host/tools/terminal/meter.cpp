#include "terminal/meter.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/text.h"

namespace cairn {

Meter::Meter(std::string activity, Clock clock)
    : activity_(std::move(activity)), clock_(std::move(clock)), start_(clock_()), line_([this] {
        const std::scoped_lock lock(mutex_);
        return describe();
      }) {}

void Meter::expect(uint64_t total_bytes) {
  const std::scoped_lock lock(mutex_);
  total_ = total_bytes;
}

void Meter::add(uint64_t bytes) {
  constexpr double kQuietSeconds = 2;
  const std::scoped_lock lock(mutex_);
  const uint64_t before = std::exchange(done_, std::min(done_ + bytes, total_));
  if (line_.shown() || done_ == total_ || 10 * done_ / total_ == 10 * before / total_) return;
  if (clock_() - start_ >= kQuietSeconds) log::info("{}", join(describe(), "  "));
}

LiveLine::Fields Meter::describe() const {
  const double seconds = std::max(clock_() - start_, 1e-3);
  if (done_ == 0) return {activity_, format_duration(seconds)};
  const double rate = static_cast<double>(done_) / seconds;
  return {fmt::format("{} {}% of {}", activity_, 100 * done_ / total_, format_size(total_)),
          format_size(static_cast<uint64_t>(rate)) + "/s",
          format_duration(static_cast<double>(total_ - done_) / rate) + " left"};
}

}  // namespace cairn
