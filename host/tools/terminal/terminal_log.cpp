#include "terminal/terminal_log.h"

#include <spdlog/logger.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <memory>

#include "base/log.h"
#include "terminal/terminal.h"

namespace cairn {
namespace {

class LiveLineEraser : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& /*message*/, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    if (!is_in_background(STDERR_FILENO)) line.append(kEraseLine);
  }
  std::unique_ptr<custom_flag_formatter> clone() const override { return std::make_unique<LiveLineEraser>(); }
};

}  // namespace

void adapt_log_to_terminal() {
  if (!is_terminal(STDERR_FILENO)) return;
  auto formatter = std::make_unique<spdlog::pattern_formatter>();
  formatter->add_flag<LiveLineEraser>('*').set_pattern(std::string("%*") + log::kLinePattern);
  const auto logger = std::make_shared<spdlog::logger>("cairn", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_formatter(std::move(formatter));
  log::set_sink([logger](log::Level level, const std::string& message) {
    const Style style = level == log::Level::error ? Style::red : Style::yellow;
    // The log has already left out the levels that it does not show, and the pattern does not name spdlog's.
    logger->log(spdlog::level::info, styled(log::label_of(level), style, STDERR_FILENO) + message);
  });
}

}  // namespace cairn
