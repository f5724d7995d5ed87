// A c10d store's own timeout does not cover a server that is stopped or cut off: calls to one never return.
#pragma once

#include <chrono>
#include <future>
#include <string>
#include <string_view>
#include <thread>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "base/fail.h"

namespace cairn {

using StorePointer = c10::intrusive_ptr<c10d::Store>;

inline std::chrono::milliseconds milliseconds(double seconds) {
  return std::chrono::milliseconds(static_cast<int64_t>(seconds * 1000));
}

/// The first sentence of an error from c10d or Gloo, without the "[file:line] " before it.
inline std::string gist(const std::exception& error) {
  std::string_view message = error.what();
  if (const size_t end = message.find("] "); message.starts_with('[') && end != std::string_view::npos) {
    message.remove_prefix(end + 2);
  }
  return std::string(message.substr(0, std::min(message.find('\n'), message.find(". "))));
}

/// Gives what `call` does, or throws if it is still blocked a second after `timeout`, by which time it would
/// have given up itself. It is then left behind, so it must own all that it uses.
template <typename Call>
auto within(double timeout, Call call) {
  std::packaged_task<decltype(call())()> task(std::move(call));
  auto result = task.get_future();
  std::jthread thread(std::move(task));
  if (result.wait_for(milliseconds(timeout + 1)) == std::future_status::ready) return result.get();
  thread.detach();
  fail(Kind::failed, "no answer within {} s", timeout);
}

/// Whether `has_happened` comes true within `timeout` seconds.
template <typename Condition>
bool eventually(double timeout, Condition has_happened) {
  const auto deadline = std::chrono::steady_clock::now() + milliseconds(timeout);
  for (double pause = 0.001;; pause = std::min(2 * pause, 0.1)) {
    const bool is_late = std::chrono::steady_clock::now() > deadline;
    if (has_happened()) return true;
    if (is_late) return false;
    std::this_thread::sleep_for(milliseconds(pause));
  }
}

}  // namespace cairn
