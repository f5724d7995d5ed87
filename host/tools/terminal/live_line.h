#pragma once

#include <functional>
#include <future>
#include <string>
#include <vector>

namespace cairn {

/// A line at the foot of the terminal on stderr, which a thread redraws until this object ends. Where there is no
/// terminal, or the log is quiet, it shows nothing. Call adapt_log_to_terminal() first.
class LiveLine {
 public:
  /// The parts of the line, in ASCII. If the line is too long for the terminal, the first and the last part stay, and
  /// the others are dropped from right to left.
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
