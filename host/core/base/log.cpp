#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <cstdlib>
#include <memory>

#include "base/text.h"

namespace cairn::log {
namespace {

spdlog::logger* make_logger() {
  auto* logger = new spdlog::logger("cairn", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_pattern("%H:%M:%S %v");
  if (const char* name = std::getenv("CAIRN_LOG")) {
    // spdlog reads a name that it does not know as "off", which would hide warnings over a typo.
    const auto level = spdlog::level::from_str(name);
    if (level != spdlog::level::off || std::string_view(name) == "off") logger->set_level(level);
  }
  return logger;
}

}  // namespace

void write(Level level, fmt::string_view format, fmt::format_args arguments) {
  // Never destroyed: a Checkpointer with static lifetime logs while the process exits.
  static spdlog::logger* const logger = make_logger();
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  constexpr std::array kPrefixes{"", "", "warning: ", "error: "};
  const auto index = static_cast<size_t>(level);
  if (!logger->should_log(kLevels.at(index))) return;
  // Further lines are indented, so that a path with a newline in it cannot pass for a line of the log.
  const std::string lines = join(split(printable_lines(fmt::vformat(format, arguments)), '\n'), "\n  ");
  logger->log(kLevels.at(index), kPrefixes.at(index) + lines);
}

}  // namespace cairn::log
