#pragma once

#include <array>
#include <csignal>

namespace cairn {

inline constexpr std::array<int, 3> kStopSignals{SIGTERM, SIGINT, SIGUSR1};

const char* signal_name(int stop_signal);

/// While one of these lives, the stop signals are noted instead of ending the process, except that a
/// second SIGINT ends it at once with status 130.
class SignalWatch {
 public:
  SignalWatch();
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;
  ~SignalWatch();

  /// A signal that has come since the last call, or 0.
  int take();

 private:
  unsigned seen_;
};

}  // namespace cairn
