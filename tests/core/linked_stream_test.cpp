// A stream whose folder is a link to another disk.
#include <gmock/gmock.h>

#include "core/one_stream.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using Kind = Error::Kind;

class LinkedStreamTest : public OneStreamTest<10> {
 protected:
  LinkedStreamTest() {
    stream().keep.last = 1;
    train_to(20);
    shell("mv run/a \"the disk's\" && ln -s \"$PWD/the disk's\" run/a");
  }

  void be_refused_for(const std::string& owner) {
    const std::string message = usage_error_of([&] { train_to(50); });
    ASSERT_THAT(message, HasSubstr("where the run in " + (folder_ / owner).string() + " saves"));
    const size_t command = message.find("rm /");
    advice_ = message.substr(command, message.find('\n', command) - command);
  }

  std::vector<std::string> on_the_disk() { return checkpoints_in(folder_ / "the disk's"); }

  std::string advice_;
};

TEST_F(LinkedStreamTest, ACopyOfTheRunIsRefusedUntilItHasAStreamOfItsOwn) {
  shell("cp -a run fork");
  go_to("fork");
  be_refused_for("run");
  shell(advice_);
  EXPECT_EQ(train_to(50), 20);
  EXPECT_THAT(saved(), ElementsAre("step-50"));
  EXPECT_THAT(on_the_disk(), ElementsAre("step-20"));
  go_to("run");
  EXPECT_EQ(train_to(30), 20);
  EXPECT_THAT(on_the_disk(), ElementsAre("step-30"));
}

TEST_F(LinkedStreamTest, ACopyTakesTheStreamOverOnceTheOriginalHasNoRecord) {
  shell("cp -a run fork");
  go_to("fork");
  const Path record = folder_ / "run/cairn-run.json";
  EXPECT_THAT([&] { train_to(50); }, Fails(Kind::usage, "delete " + record.string()));
  fs::remove(record);
  EXPECT_EQ(train_to(50), 20);
}

TEST_F(LinkedStreamTest, AMovedRunGoesOnPruning) {
  shell("mv run moved");
  go_to("moved");
  EXPECT_EQ(train_to(50), 20);
  EXPECT_THAT(on_the_disk(), ElementsAre("step-50"));
}

TEST_F(LinkedStreamTest, ACopyWhoseOriginalCannotBeFoundPrunesOnlyWhatItSavesItself) {
  shell("cp -a run fork && mv run moved");
  go_to("fork");
  EXPECT_THAT(log_of([&] { train_to(50); }), HasSubstr("step-20 is not pruned"));
  EXPECT_THAT(on_the_disk(), ElementsAre("step-20", "step-50"));
  go_to("moved");
  be_refused_for("fork");
  shell(advice_);
  EXPECT_EQ(resumed_step(), 20) << "its own, and not the fork's";
}

TEST_F(LinkedStreamTest, ACopyThatTakesTheOriginalsPathIsStillACopy) {
  shell("mv run kept && cp -a kept run");
  train_to(50);
  EXPECT_THAT(on_the_disk(), ElementsAre("step-20", "step-50"));
}

TEST_F(LinkedStreamTest, ALinkIntoAnotherRunsFolderIsRefused) {
  go_to("other");
  train_to(10);
  shell("mkdir third && ln -s ../other/a third/a");
  go_to("third");
  be_refused_for("other");
  shell(advice_);
  EXPECT_EQ(train_to(50), 0);
}

TEST_F(LinkedStreamTest, OneJobAtATimeHoldsTheStream) {
  shell("mkdir empty first second && ln -s ../empty first/a && ln -s ../empty second/a");
  go_to("first");
  const PlainJob first(config_);
  go_to("second");
  EXPECT_THAT([&] { PlainJob(config_, {.patience = 0}); }, Fails(Kind::failed, "another job is using", "second/a"));
}

TEST_F(LinkedStreamTest, ADiskThatIsNotMountedStopsTheRun) {
  shell("mv \"the disk's\" away");
  EXPECT_THAT([&] { train_to(50); }, Fails(Kind::usage, "is a link to a folder that is not there"));
  shell("mv away \"the disk's\"");
  EXPECT_EQ(resumed_step(), 20);
}

}  // namespace
}  // namespace cairn::test
