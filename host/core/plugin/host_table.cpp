#include "plugin/host_table.h"

#include <cstdio>

#include "base/log.h"
#include "base/thread_pool.h"
#include "cairn/slice.hpp"

namespace cairn {
namespace {

/// Carries a plugin's failure out of a loop of the host's.
struct Stopped : std::exception {
  Stopped(cairn_status status, const cairn_message& message) : status(status), message(message) {}
  cairn_status status;
  cairn_message message;
};

template <typename Loop>
cairn_status run_loop(cairn_message* message, Loop loop) {
  try {
    loop();
    return CAIRN_OK;
  } catch (const Stopped& stopped) {
    if (message != nullptr) *message = stopped.message;
    return stopped.status;
  } catch (const std::exception& error) {
    if (message != nullptr) std::snprintf(message->text, sizeof message->text, "%s", error.what());
    return CAIRN_FAILED;
  }
}

void write_log(uint32_t level, const char* text) {
  const log::Level ours = level > CAIRN_LOG_WARNING ? log::Level::warning : static_cast<log::Level>(level);
  run_loop(nullptr, [&] { log::write(ours, "{}", fmt::make_format_args(text)); });
}

cairn_status parallel_for(uint64_t count, cairn_status (*task)(void*, uint64_t, cairn_message*), void* user,
                          cairn_message* message) {
  return run_loop(message, [&] {
    ThreadPool::compute().for_each(count, [&](size_t index) {
      cairn_message own{};
      if (const cairn_status status = task(user, index, &own); status != CAIRN_OK) throw Stopped(status, own);
    });
  });
}

cairn_status shared_runs(uint32_t dimensions, const cairn_slice* first, const cairn_slice* second,
                         cairn_status (*visit)(void*, const cairn_run*), void* user) {
  return run_loop(nullptr, [&] {
    for_each_shared_run(Slice::from_abi(*first, dimensions), Slice::from_abi(*second, dimensions), [&](const Run& run) {
      if (const cairn_status status = visit(user, &run); status != CAIRN_OK) throw Stopped(status, {});
    });
  });
}

}  // namespace

const cairn_host& host_table() {
  static const cairn_host table{.size = sizeof(cairn_host),
                                .threads = static_cast<uint32_t>(ThreadPool::compute().size()),
                                .log = write_log,
                                .parallel_for = parallel_for,
                                .shared_runs = shared_runs,
                                .extension = [](const char* /*id*/) -> const void* { return nullptr; }};
  return table;
}

}  // namespace cairn
