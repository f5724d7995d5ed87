#pragma once

#include <functional>
#include <future>
#include <string>
#include <vector>

namespace cairn {

/// A line at the foot of the terminal on stderr, which a thread redraws until this object ends. Where there is no
/// terminal, or the log is quiet, it shows nothing. Call log::make_way_for_a_live_line() first.
class LiveLine {
 public:
  /// ASCII. On a narrow terminal, those between the first and the last are left out, from the right.
  using Fields = std::vector<std::string>;

  /// `describe` is called on that thread.
  explicit LiveLine(std::function<Fields()> describe);
  LiveLine(const LiveLine&) = delete;
  LiveLine& operator=(const LiveLine&) = delete;
  ~LiveLine();

  bool shown() const { return drawing_.valid(); }

 private:
  std::promise<void> stop_;
  std::future<void> drawing_;
};

}  // namespace cairn
