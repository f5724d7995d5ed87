#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <utility>

#include "base/text.h"

namespace cairn::log {
namespace {

spdlog::level::level_enum to_spdlog(Level level) {
  static constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                      spdlog::level::err};
  return kLevels.at(static_cast<size_t>(level));
}

struct LogState {
  LogState() {
    to_stderr.set_pattern(kLinePattern);
    if (const char* name = std::getenv("CAIRN_LOG")) {
      // spdlog reads a name that it does not know as "off", which would hide warnings over a typo.
      const auto level = spdlog::level::from_str(name);
      if (level != spdlog::level::off || std::string_view(name) == "off") to_stderr.set_level(level);
    }
  }

  /// The default destination. Its level applies to any sink.
  spdlog::logger to_stderr{"cairn", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  std::mutex sink_mutex;
  std::shared_ptr<const Sink> sink;
};

LogState& log_state() {
  // Never destroyed: a Checkpointer with static lifetime logs while the process exits.
  static auto* const state = new LogState;
  return *state;
}

std::shared_ptr<const Sink> current_sink() {
  const std::scoped_lock lock(log_state().sink_mutex);
  return log_state().sink;
}

}  // namespace

void set_sink(Sink sink) {
  auto replaced = sink ? std::make_shared<const Sink>(std::move(sink)) : nullptr;
  // The old sink is destroyed after the lock is released, since its destructor may log or wait.
  const std::scoped_lock lock(log_state().sink_mutex);
  log_state().sink.swap(replaced);
}

void set_level(Level level) { log_state().to_stderr.set_level(to_spdlog(level)); }

bool shows(Level level) { return log_state().to_stderr.should_log(to_spdlog(level)); }

std::string_view label_of(Level level) {
  static constexpr std::array<std::string_view, 4> kLabels{"", "", "warning: ", "error: "};
  return kLabels.at(static_cast<size_t>(level));
}

void write(Level level, fmt::string_view format, fmt::format_args arguments) {
  if (!shows(level)) return;
  // Further lines are indented, so that a path with a newline in it cannot pass for a line of the log.
  const std::string message = join(split(printable_lines(fmt::vformat(format, arguments)), '\n'), "\n  ");
  if (const auto sink = current_sink()) {
    (*sink)(level, message);
  } else {
    log_state().to_stderr.log(to_spdlog(level), std::string(label_of(level)) + message);
  }
}

}  // namespace cairn::log
