// Nothing damaged is loaded, and only what is damaged is set aside.
#include <gmock/gmock.h>

#include <mutex>

#include "conformance/faulty_file_system.h"
#include "core/one_stream.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using Kind = Error::Kind;

using FallbackTest = OneStreamTest<10>;

TEST_F(FallbackTest, ARunWhoseCheckpointsAreAllDamagedNeverStartsOverByItself) {
  for (const char* victim : {"model-", "cairn.json"}) {
    fs::remove_all(config_.dir);
    finish_at(10);
    flip_byte(file_with(saves_ / "step-10", victim), 20);
    for (int start = 0; start < 2; ++start) {
      EXPECT_THAT([&] { resumed_step(); }, Fails(Kind::damaged, "will not start over", "step-10.damaged"));
    }
    Config afresh = config_;
    afresh.resume.from = "none";
    afresh.overwrite = true;
    PlainJob(afresh).engine.resume();
    EXPECT_EQ(resumed_step(), 0);
  }
}

TEST_F(FallbackTest, APartialFallbackKeepsNothingOfTheDamagedCheckpoint) {
  finish_at(10);
  config_.resume.partial = true;
  const TensorInfo added{.model = "default", .name = "added", .shape = {1}};
  {
    PlainJob job(config_);
    job.state.add(added);
    job.engine.resume();
    job.train_to(20);
  }
  flip_byte(file_with(saves_ / "step-20", "optim-"), 4100);
  const auto resume = [&] {
    PlainJob job(config_);
    job.state.add(added);
    return job.engine.resume().step;
  };
  EXPECT_THAT(resume, Fails(Kind::failed, "step-10 fits only in part", "Start the run again"));
  EXPECT_EQ(resume(), 10);
}

TEST_F(FallbackTest, ANamedCheckpointNeverFallsBack) {
  finish_at(20);
  const Path victim = file_with(saves_ / "step-20", "model-");
  flip_byte(victim, 4100);
  config_.resume.from = saves_ / "step-20";
  EXPECT_THAT([&] { resumed_step(); }, Fails(Kind::damaged, victim.string()));
  flip_byte(saves_ / "step-20/cairn.json", 50);
  config_.resume.from = saves_;
  EXPECT_THAT([&] { resumed_step(); }, Fails(Kind::damaged, "step-20/cairn.json"));
  EXPECT_THAT(saved(), ElementsAre("step-10", "step-20"));
}

TEST_F(FallbackTest, AReadErrorOrAMismatchSetsNothingAside) {
  finish_at(20);
  FaultyFileSystem flaky([](std::string_view operation, const Path& path) {
    if (operation == "read" && path.extension() == ".safetensors") throw Error(Kind::io, "Input/output error");
  });
  EXPECT_THAT([&] { PlainJob(config_, {flaky}).engine.resume(); }, Fails(Kind::io, "Input/output error"));
  {
    PlainJob job(config_);
    job.state.add({.model = "default", .name = "new", .shape = {1}});
    EXPECT_THAT([&] { job.engine.resume(); }, Fails(Kind::mismatch, "default/new is missing"));
  }
  EXPECT_EQ(resumed_step(), 20);
}

TEST_F(FallbackTest, ACheckpointThatIsPrunedWhileItIsReadIsNotCalledDamaged) {
  finish_at(20);
  config_.resume.from = saves_ / "step-10";
  std::once_flag pruned;
  FaultyFileSystem pruning([&](std::string_view /*operation*/, const Path& path) {
    if (path.extension() == ".safetensors") std::call_once(pruned, [&] { fs::remove_all(saves_ / "step-10"); });
  });
  EXPECT_THAT([&] { PlainJob(config_, {pruning}).engine.resume(); },
              Fails(Kind::io, "step-10 has gone while it was being read"));
}

TEST_F(FallbackTest, EveryByteOfAManifestIsChecked) {
  finish_at(10);
  const Path checkpoint = saves_ / "step-10";
  for (size_t offset = 0; offset < fs::file_size(checkpoint / "cairn.json"); ++offset) {
    flip_byte(checkpoint / "cairn.json", offset);
    ASSERT_THAT([&] { read_summary(FileSystem::local(), checkpoint); }, Fails(Kind::damaged, "cairn.json")) << offset;
    flip_byte(checkpoint / "cairn.json", offset);
  }
}

}  // namespace
}  // namespace cairn::test
