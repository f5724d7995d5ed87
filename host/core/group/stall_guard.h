// The last resort against a call that never returns, as on a filesystem whose server is gone.
#pragma once

#include <future>
#include <string>
#include <thread>

namespace cairn {

/// Logs `reason` and exits with status 1 at once. A thread that is stuck in the kernel can be neither
/// interrupted nor left behind with the memory that it uses, and destructors would wait for it.
[[noreturn]] void end_process(const std::string& reason);

/// While one of these lives, `timeout` seconds without activity() end the process.
class StallGuard {
 public:
  explicit StallGuard(double timeout);
  StallGuard(double timeout, std::string reason);
  StallGuard(const StallGuard&) = delete;
  StallGuard& operator=(const StallGuard&) = delete;
  ~StallGuard() { dismissed_.set_value(); }

 private:
  std::promise<void> dismissed_;
  std::jthread watcher_;
};

/// "WHO made no progress for...", and the remedy.
std::string no_progress(const std::string& who, double timeout);

}  // namespace cairn
