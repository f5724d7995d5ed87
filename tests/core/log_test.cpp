// The log as a program that embeds the core sees it.
#include "base/log.h"

#include <gmock/gmock.h>

namespace cairn {
namespace {

class LogSinkTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!log::shows(log::Level::info) || log::shows(log::Level::debug)) GTEST_SKIP() << "CAIRN_LOG sets another level";
    log::set_sink([this](log::Level level, const std::string& message) { received_.emplace_back(level, message); });
  }

  void TearDown() override {
    log::set_sink({});
    if (!IsSkipped()) log::set_level(log::Level::info);
  }

  std::vector<std::pair<log::Level, std::string>> received_;
};

TEST_F(LogSinkTest, TakesEveryEscapedMessageInPlaceOfStderrUntilItIsRemoved) {
  testing::internal::CaptureStderr();
  log::warning("{} is odd", "a\x1b[2J\nb");
  log::set_sink({});
  log::warning("back");
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::MatchesRegex("[0-9:]{8} warning: back\n"));
  EXPECT_THAT(received_, testing::ElementsAre(testing::Pair(log::Level::warning, "a\\x1b[2J\n  b is odd")));
}

TEST_F(LogSinkTest, GetsOnlyTheLevelsThatAreShown) {
  log::debug("hidden");
  log::set_level(log::Level::debug);
  log::debug("shown");
  log::set_level(log::Level::error);
  log::warning("hidden");
  EXPECT_THAT(received_, testing::ElementsAre(testing::Pair(log::Level::debug, "shown")));
}

TEST_F(LogSinkTest, IsCalledWithNoLockHeldAndOutlivesItsOwnReplacement) {
  std::string last;
  log::set_sink([&last, prefix = std::string(100, 'x')](log::Level /*level*/, const std::string& message) {
    log::set_sink({});
    last = prefix + message;
  });
  log::info("once");
  EXPECT_EQ(last, std::string(100, 'x') + "once");
}

}  // namespace
}  // namespace cairn
