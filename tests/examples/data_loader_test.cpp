#include <csignal>
#include <nlohmann/json.hpp>

#include "examples/fixture.h"

namespace cairn::test {
namespace {

class DataLoaderExample : public ExampleTest {
 protected:
  static Command command(const std::string& dir, int epochs) {
    const std::string program = CAIRN_BUILD_DIR "/examples/data_loader";
    const std::string config = CAIRN_SOURCE_DIR "/host/examples/data_loader/run.toml";
    return {program, config, std::to_string(epochs), "run.dir=" + dir, "checkpoint.recovery.every.steps=37"};
  }

  Outcome train(const std::string& dir, int epochs) const {
    Outcome outcome = run(command(dir, epochs), folder_.path());
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome;
  }

  /// The run is endless, so it is still going when the signal arrives, however late that is.
  void kill_after(const std::string& logged) const {
    Process process(command("killed", 1'000'000), folder_.path());
    process.await_log(logged);
    kill(process.pid(), SIGKILL);
    EXPECT_EQ(process.wait().status, 128 + SIGKILL);
  }
};

TEST_F(DataLoaderExample, KilledInTheMiddleOfAnEpochItEndsWithTheBitsOfAnUnbrokenRun) {
  kill_after("step-148 ");
  // One checkpoint in 16 is at the end of an epoch.
  while (inspect("killed/recovery/latest").at("epoch_step") == 0) kill_after("saved ");
  const int epochs = inspect("killed/recovery/latest").at("epoch").get<int>() + 15;

  const Outcome resumed = train("killed", epochs);
  const Outcome unbroken = train("unbroken", epochs);

  EXPECT_THAT(resumed.err, testing::HasSubstr("resumed from"));
  EXPECT_LE(printed(resumed, "epoch").size(), 15);
  EXPECT_THAT(unbroken.out, testing::EndsWith(resumed.out));
  const std::vector<double> rates = printed(unbroken, "epoch");
  ASSERT_EQ(rates.size(), epochs);
  EXPECT_LT(rates.back(), rates.front() / 3) << "the schedule must have had a part in it";
  EXPECT_TRUE(identical("killed/recovery/latest", "unbroken/recovery/latest"));
  EXPECT_EQ(inspect("killed/recovery/latest").at("values"), inspect("unbroken/recovery/latest").at("values"));
}

}  // namespace
}  // namespace cairn::test
