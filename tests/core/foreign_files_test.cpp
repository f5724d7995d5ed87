// What people put in a run folder, or do to its checkpoints.
#include <gmock/gmock.h>

#include "base/text.h"
#include "checkpoint/edits.h"
#include "conformance/faulty_file_system.h"
#include "convert/convert.h"
#include "core/one_stream.h"
#include "repository/layout.h"
#include "repository/listing.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using Kind = Error::Kind;

class ForeignFilesTest : public OneStreamTest<10> {
 protected:
  ForeignFilesTest() { stream().keep.last = 1; }
  ~ForeignFilesTest() override { shell("chmod -R u+w ."); }

  void convert_to(const std::string& name, const Path& destination) {
    PluginPath plugins;
    Checkpoint source(FileSystem::local(), plugins, saves_ / name);
    Plugin plugin(plugins.load("ddp_full"));
    convert(FileSystem::local(), plugins, source, plugin, 1, {destination, true});
  }

  Path resumed_from() { return PlainJob(config_).engine.resume().checkpoint; }

  /// Root can read anything, so a mode would not do.
  static FaultyFileSystem denying(const Path& folder) {
    return FaultyFileSystem([folder](std::string_view operation, const Path& path) {
      if (path.parent_path() == folder || (path == folder && operation == "list"))
        throw Error(Kind::io, "Permission denied");
    });
  }

  static int64_t lines_with(const std::string& part, const std::string& log) {
    return std::ranges::count_if(split(log, '\n'),
                                 [&](const std::string& line) { return line.find(part) != line.npos; });
  }
};

TEST_F(ForeignFilesTest, WithoutItsRecordARunGoesByItsStreams) {
  go_to("other");
  train_to(100);
  go_to("run");
  train_to(20);
  shell("mkdir run/baseline && cp -a other/a/step-100 run/baseline && rm run/cairn-run.json");
  EXPECT_EQ(train_to(30), 20);
  EXPECT_THAT(saved(), ElementsAre("step-30"));
  shell("rm -r run/cairn-run.json run/a");
  EXPECT_EQ(train_to(10), 0);
  EXPECT_THAT(names_in(folder_ / "run/baseline"), ElementsAre("step-100"));
}

TEST_F(ForeignFilesTest, AForksCheckpointBesideTheStreamsIsNeitherResumedNorADivergence) {
  train_to(20);
  shell("cp -a run fork");
  go_to("fork");
  train_to(100);
  go_to("run");
  shell("mkdir run/baseline && cp -a fork/a/step-100 run/baseline");
  EXPECT_EQ(train_to(30), 20);
  EXPECT_EQ(resumed_step(), 30);
}

TEST_F(ForeignFilesTest, ADamagedCheckpointBesideTheStreamsIsNotRenamed) {
  write_file(folder_ / "run/baseline/model/cairn.json", "something else");
  EXPECT_EQ(train_to(5), 0);
  EXPECT_EQ(train_to(10), 0);
  EXPECT_THAT(names_in(folder_ / "run/baseline"), ElementsAre("model"));
}

TEST_F(ForeignFilesTest, AConversionIsNotTakenForItsOriginal) {
  stream().keep.last = 2;
  train_to(20);
  for (const char* name : {"a/merged", "a/z", "z", "z-later/step-20"}) convert_to("step-20", folder_ / "run" / name);
  EXPECT_EQ(resumed_from(), saves_ / "step-20");
  fs::remove(folder_ / "run/cairn-run.json");
  EXPECT_EQ(resumed_from(), saves_ / "step-20");

  config_.resume = {.from = saves_ / "step-20", .mode = LoadMode::weights};
  for (int start = 0; start < 2; ++start) EXPECT_EQ(resumed_from(), saves_ / "step-20");
}

TEST_F(ForeignFilesTest, AConversionThatIsAllThatIsLeftIsResumedOnlyIfNamedOrPutInAStream) {
  train_to(20);
  convert_to("step-20", folder_ / "run/merged");
  convert_to("step-20", folder_ / "new/a/merged");
  fs::remove_all(saves_);
  EXPECT_THAT([&] { resumed_step(); }, Fails(Kind::damaged, "converted", "run/merged", "name one in resume.from"));
  config_.resume.from = folder_ / "run/merged";
  EXPECT_EQ(resumed_step(), 20);

  config_.resume = {};
  go_to("new");
  EXPECT_THAT(log_of([&] { EXPECT_EQ(train_to(40), 20); }), HasSubstr("takes the conversion"));
  EXPECT_THAT(saved(), ElementsAre("merged", "step-40"));
}

TEST_F(ForeignFilesTest, AnUnreadableFolderStopsNeitherARestartNorPruningNorAListing) {
  for (const Path& unreadable : {folder_ / "run/tensorboard", saves_ / "logs"}) {
    fs::remove_all(config_.dir);
    train_to(10);
    write_file(unreadable / "events", "");
    FaultyFileSystem storage = denying(unreadable);
    const std::string log = log_of([&] {
      PlainJob job(config_, {storage});
      EXPECT_EQ(job.engine.resume().step, 10);
      job.train_to(40);
    });
    EXPECT_LE(lines_with("Permission denied", log), 1);
    EXPECT_THAT(list_run(storage, config_.dir), ElementsAre(testing::Field(&Listed::path, saves_ / "step-40")));
  }
}

TEST_F(ForeignFilesTest, AnUnreadableCheckpointStopsTheRun) {
  train_to(10);
  for (const Path& unreadable : {saves_, saves_ / "step-10"}) {
    FaultyFileSystem storage = denying(unreadable);
    EXPECT_THAT([&] { PlainJob(config_, {storage}).engine.resume(); },
                testing::ThrowsMessage<Error>(HasSubstr("Permission denied")));
  }
}

TEST_F(ForeignFilesTest, AWriteProtectedCheckpointStaysWhereItIsAndTheJobSaysSoOnce) {
  train_to(10);
  shell("chmod -R a-w run/a/step-10");
  EXPECT_EQ(lines_with("step-10 is write-protected", log_of([&] { train_to(40); })), 1);
  EXPECT_THAT(names_in(saves_), ElementsAre("latest", "step-10", "step-40"));
  shell("chmod -R u+w run/a/step-10");
  train_to(50);
  EXPECT_THAT(saved(), ElementsAre("step-50"));
}

TEST_F(ForeignFilesTest, AWriteProtectedCheckpointKeepsItsNameEvenAgainstOverwrite) {
  train_to(10);
  shell("chmod -R a-w run/a/step-10");
  config_.resume.from = "none";
  config_.overwrite = true;
  train_to(10);
  EXPECT_THAT(names_in(saves_), ElementsAre("latest", "step-10", "step-10-step-10"));
}

TEST_F(ForeignFilesTest, AWriteProtectedCheckpointThatTheFirstReleaseLeftInTheTrashComesBack) {
  stream().keep.last = 2;
  train_to(20);
  shell("chmod -R a-w run/a/step-10");
  fs::rename(saves_ / "step-10", trash_path(saves_));
  train_to(40);
  EXPECT_THAT(names_in(saves_), ElementsAre("latest", "step-10", "step-30", "step-40"));
}

TEST_F(ForeignFilesTest, AWriteProtectedConversionIsOverwrittenOnlyOnceThatIsAllowed) {
  train_to(10);
  convert_to("step-10", folder_ / "merged");
  shell("chmod -R a-w merged");
  train_to(20);
  const std::string message = usage_error_of([&] { convert_to("step-20", folder_ / "merged"); });
  shell(message.substr(message.find("chmod")));
  convert_to("step-20", folder_ / "merged");
  EXPECT_EQ(read_summary(FileSystem::local(), folder_ / "merged").progress.step, 20);
}

TEST_F(ForeignFilesTest, PruningLeavesASideFileThatWasEditedAtTheSameSizeOrAccepted) {
  stream().plugin = "hf_export";
  PlainJob job(config_);
  job.engine.resume();
  for (const int64_t step : {10, 20}) {
    const Path path = saves_ / ("step-" + std::to_string(step));
    job.train_to(step);
    job.engine.save("");
    std::string config = read_file(path / "config.json");
    write_file(path / "config.json", config.replace(config.find("plain"), 5, "PLAIN"));
    PluginPath plugins;
    if (step == 20) accept_edits(FileSystem::local(), Checkpoint(FileSystem::local(), plugins, path), {"config.json"});
  }
  job.train_to(30);
  job.engine.finish();
  for (const char* name : {"step-10", "step-20"}) EXPECT_THAT(names_in(saves_ / name), ElementsAre("config.json"));
}

TEST_F(ForeignFilesTest, AFolderThatCannotBeMovedOutKeepsItsCheckpointAndStopsNothing) {
  train_to(10);
  shell("mkdir -m 555 run/a/step-10/eval");
  train_to(30);
  EXPECT_THAT(saved(), ElementsAre("step-10", "step-30"));
  config_.resume.from = "none";
  config_.overwrite = true;
  train_to(10);
  EXPECT_THAT(saved(), ElementsAre("step-10", "step-10.earlier", "step-30"));
}

TEST_F(ForeignFilesTest, PruningLeavesWhatWasAddedToACheckpoint) {
  train_to(10);
  for (const char* name : {"scores.json", "eval/samples.txt", "default/notes.txt"}) {
    write_file(saves_ / "step-10" / name, name);
  }
  train_to(30);
  EXPECT_THAT(names_in(saves_), ElementsAre("latest", "step-10", "step-30"));
  EXPECT_THAT(names_in(saves_ / "step-10"), ElementsAre("default", "eval", "scores.json"));
  EXPECT_THAT(names_in(saves_ / "step-10/default"), ElementsAre("notes.txt"));
  EXPECT_EQ(read_file(saves_ / "step-10/eval/samples.txt"), "eval/samples.txt");
}

TEST_F(ForeignFilesTest, ReplacingLeavesWhatWasAddedToACheckpoint) {
  train_to(10);
  write_file(saves_ / "step-10/scores.json", "mine");
  config_.resume.from = "none";
  config_.overwrite = true;
  train_to(10);
  EXPECT_THAT(saved(), ElementsAre("step-10", "step-10.kept"));
  EXPECT_EQ(read_file(saves_ / "step-10.kept/scores.json"), "mine");
}

}  // namespace
}  // namespace cairn::test
