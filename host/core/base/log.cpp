#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <memory>

#include "base/terminal.h"
#include "base/text.h"

namespace cairn::log {
namespace {

constexpr const char* kPattern = "%H:%M:%S %v";

struct Look {
  spdlog::level::level_enum level;
  std::string_view prefix;
  Style style = Style::plain;
};

const Look& look_of(Level level) {
  static constexpr std::array<Look, 4> kLooks{{{spdlog::level::debug},
                                               {spdlog::level::info},
                                               {spdlog::level::warn, "warning: ", Style::yellow},
                                               {spdlog::level::err, "error: ", Style::red}}};
  return kLooks.at(static_cast<size_t>(level));
}

class LiveLineEraser : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& /*message*/, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    if (!is_in_background(STDERR_FILENO)) line.append(kEraseLine);
  }
  std::unique_ptr<custom_flag_formatter> clone() const override { return std::make_unique<LiveLineEraser>(); }
};

spdlog::logger* make_logger() {
  auto* logger = new spdlog::logger("cairn", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_pattern(kPattern);
  if (const char* name = std::getenv("CAIRN_LOG")) {
    // spdlog reads a name that it does not know as "off", which would hide warnings over a typo.
    const auto level = spdlog::level::from_str(name);
    if (level != spdlog::level::off || std::string_view(name) == "off") logger->set_level(level);
  }
  return logger;
}

spdlog::logger& logger() {
  // Never destroyed: a Checkpointer with static lifetime logs while the process exits.
  static spdlog::logger* const only = make_logger();
  return *only;
}

}  // namespace

bool shows(Level level) { return logger().should_log(look_of(level).level); }

void make_way_for_a_live_line() {
  if (!is_terminal(STDERR_FILENO)) return;
  auto formatter = std::make_unique<spdlog::pattern_formatter>();
  formatter->add_flag<LiveLineEraser>('*').set_pattern(std::string("%*") + kPattern);
  logger().set_formatter(std::move(formatter));
}

void write(Level level, fmt::string_view format, fmt::format_args arguments) {
  if (!shows(level)) return;
  const Look& look = look_of(level);
  // Further lines are indented, so that a path with a newline in it cannot pass for a line of the log.
  const std::string lines = join(split(printable_lines(fmt::vformat(format, arguments)), '\n'), "\n  ");
  logger().log(look.level, styled(look.prefix, look.style, STDERR_FILENO) + lines);
}

}  // namespace cairn::log
