#include "binding/child_signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>

namespace cairn::python {
namespace {

std::atomic<pid_t> parent_process;
std::atomic<bool> ends_with_success;

void end_if_parent_asks(int number, siginfo_t* info, void* /*context*/) {
  const bool is_orphan = getppid() != parent_process;
  if (info->si_pid != parent_process && !is_orphan) return;
  if (ends_with_success) _exit(0);
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

void obey_only_parent(bool exits_cleanly) {
  parent_process = getppid();
  ends_with_success = exits_cleanly;
  struct sigaction action{};
  action.sa_sigaction = end_if_parent_asks;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
}

}  // namespace cairn::python
