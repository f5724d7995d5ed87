#include "engine/signals.h"

#include <unistd.h>

#include <atomic>
#include <mutex>
#include <utility>

namespace cairn {
namespace {

std::atomic<unsigned> received_count;
std::atomic<int> last_received;
std::atomic<bool> interrupted;

std::mutex watches_mutex;
int watches = 0;
std::array<struct sigaction, kStopSignals.size()> previous_actions;

void note(int signal) {
  if (signal == SIGINT && interrupted.exchange(true)) _exit(128 + SIGINT);
  last_received = signal;
  ++received_count;
}

}  // namespace

const char* signal_name(int stop_signal) {
  if (stop_signal == SIGINT) return "SIGINT";
  return stop_signal == SIGTERM ? "SIGTERM" : "SIGUSR1";
}

SignalWatch::SignalWatch() : seen_(received_count) {
  const std::scoped_lock lock(watches_mutex);
  if (watches++ > 0) return;
  interrupted = false;
  struct sigaction action{};
  action.sa_handler = note;
  action.sa_flags = SA_RESTART;
  for (size_t i = 0; i < kStopSignals.size(); ++i) sigaction(kStopSignals[i], &action, &previous_actions[i]);
}

SignalWatch::~SignalWatch() {
  const std::scoped_lock lock(watches_mutex);
  if (--watches > 0) return;
  for (size_t i = 0; i < kStopSignals.size(); ++i) sigaction(kStopSignals[i], &previous_actions[i], nullptr);
}

int SignalWatch::take() {
  const unsigned count = received_count;
  return std::exchange(seen_, count) != count ? last_received.load() : 0;
}

}  // namespace cairn
