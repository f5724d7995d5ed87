// What becomes of the checkpoints that a restarted job cannot go on from.
#include <gmock/gmock.h>

#include "core/one_stream.h"
#include "repository/resolve.h"
#include "store/file_system.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class RestartTest : public OneStreamTest<20> {
 protected:
  void add_exports() {
    config_.streams.push_back(stream_of("export", "hf_export", {.steps = 5}));
    config_.streams[1].keep.last = 1;
  }

  void train_two_models_to(int64_t step) {
    PlainJob job(config_);
    job.state.add({.model = "critic", .name = "w", .shape = {3}});
    job.engine.resume();
    job.train_to(step);
  }

  std::vector<std::string> exports() { return checkpoints_in(folder_ / "run/export"); }
};

TEST_F(RestartTest, ARunThatCannotBeResumedNeitherPrunesNorReplacesWhatItSavedBefore) {
  stream() = {.id = "a", .plugin = "ddp_full", .every = {.steps = 5}, .keep = {.last = 1}, .models = {"default"}};
  train_two_models_to(20);
  const std::string first = read_file(saves_ / "step-20/cairn.json");
  EXPECT_THAT(log_of([&] { train_two_models_to(1); }),
              HasSubstr("does not go on from the training that saved a/step-20"));
  EXPECT_EQ(fs::read_symlink(saves_ / "latest"), "step-20");
  train_two_models_to(5);
  EXPECT_THAT(saved(), ElementsAre("step-20", "step-5"));
  train_two_models_to(25);
  EXPECT_THAT(saved(), ElementsAre("step-20.earlier", "step-25", "step-5.earlier"));
  EXPECT_EQ(read_file(saves_ / "step-20.earlier/cairn.json"), first);
  EXPECT_EQ(resolve_checkpoint(FileSystem::local(), saves_), saves_ / "step-25");
}

TEST_F(RestartTest, AnExportThatACrashUndidStaysUntilTrainingHasCaughtUp) {
  add_exports();
  train_to(35);
  const std::string log = log_of([&] {
    EXPECT_EQ(train_to(25), 20);
    EXPECT_THAT(exports(), ElementsAre("step-25", "step-35"));
    EXPECT_EQ(train_to(30), 20);
    EXPECT_THAT(exports(), ElementsAre("step-30", "step-35"));
    EXPECT_EQ(train_to(45), 20);
  });
  EXPECT_THAT(exports(), ElementsAre("step-45"));
  EXPECT_THAT(log, testing::Not(HasSubstr("warning")));
}

TEST_F(RestartTest, ExportsOutliveTheDeletionOfAllThatCouldBeResumed) {
  add_exports();
  train_to(45);
  fs::remove_all(saves_);
  EXPECT_EQ(train_to(50), 0);
  EXPECT_THAT(exports(), ElementsAre("step-45.earlier", "step-50"));
}

TEST_F(RestartTest, AFinishedRunsExportIsNotTakenForOneThatACrashUndid) {
  config_.streams.push_back({.id = "export", .plugin = "hf_export", .priority = -1});
  finish_at(20);
  fs::remove_all(saves_);
  train_to(1);
  finish_at(20);
  EXPECT_THAT(exports(), ElementsAre("step-20", "step-20.earlier"));
}

TEST_F(RestartTest, AStreamThatTurnsToOtherModelsKeepsTheLastOfTheFormer) {
  config_.streams.push_back({.id = "export", .plugin = "ddp_full", .every = {.steps = 20}, .keep = {.last = 1}});
  for (const auto& [model, step] : {std::pair("default", 40), std::pair("critic", 80)}) {
    config_.streams[1].models = {model};
    train_two_models_to(step);
  }
  EXPECT_THAT(exports(), ElementsAre("step-40", "step-80"));
}

TEST_F(RestartTest, ACheckpointThatWasResumedOnlyInPartIsNeverPruned) {
  stream().keep.last = 1;
  train_two_models_to(20);
  EXPECT_THAT([&] { train_to(60); }, Fails(Error::Kind::mismatch, "critic/w is stored", "resume.partial = true"));
  config_.resume.partial = true;
  EXPECT_THAT(log_of([&] { EXPECT_EQ(train_to(60), 20); }), HasSubstr("went on from only a part of it"));
  EXPECT_EQ(train_to(100), 60);
  EXPECT_THAT(saved(), ElementsAre("step-100", "step-20"));
}

TEST_F(RestartTest, ACheckpointThatIsMendedAfterTheRunWentOnWithoutItIsAnotherHistory) {
  train_to(40);
  const Path victim = file_with(saves_ / "step-40", "model-").lexically_relative(saves_ / "step-40");
  flip_byte(saves_ / "step-40" / victim, 4100);
  finish_at(30);
  flip_byte(saves_ / "step-40.damaged" / victim, 4100);
  fs::rename(saves_ / "step-40.damaged", saves_ / "step-40");
  EXPECT_THAT([&] { resumed_step(); }, Fails(Error::Kind::usage, "have diverged", "step-30", "step-40"));
}

}  // namespace
}  // namespace cairn::test
