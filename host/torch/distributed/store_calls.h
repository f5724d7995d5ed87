// A c10d store's own timeout does not cover a server that is stopped or cut off: calls to one never return.
#pragma once

#include <chrono>
#include <future>
#include <string>
#include <string_view>
#include <thread>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "base/eventually.h"
#include "base/fail.h"

namespace cairn {

using StorePointer = c10::intrusive_ptr<c10d::Store>;

inline std::chrono::milliseconds milliseconds(double seconds) {
  return std::chrono::milliseconds(static_cast<int64_t>(seconds * 1000));
}

/// The first sentence of an error from c10d or Gloo, without the "[file:line] " before it.
inline std::string first_sentence(const std::exception& error) {
  std::string_view message = error.what();
  if (const size_t end = message.find("] "); message.starts_with('[') && end != std::string_view::npos) {
    message.remove_prefix(end + 2);
  }
  return std::string(message.substr(0, std::min(message.find('\n'), message.find(". "))));
}

/// Like eventually(), for a future.
template <typename Future>
bool is_ready_within(double timeout, const Future& future) {
  while (future.wait_for(milliseconds(kLongestPause)) != std::future_status::ready) {
    timeout -= kLongestPause;
    if (timeout <= 0) return false;
  }
  return true;
}

/// Gives what `call` does, or throws if it is still blocked a second after `timeout`, by which time it would
/// have given up itself. It is then left behind, so it must own all that it uses.
template <typename Call>
auto call_with_timeout(double timeout, Call call) {
  std::packaged_task<decltype(call())()> task(std::move(call));
  auto result = task.get_future();
  std::jthread thread(std::move(task));
  if (is_ready_within(timeout + 1, result)) return result.get();
  thread.detach();
  fail(Kind::failed, "no answer within {} s", timeout);
}

}  // namespace cairn
