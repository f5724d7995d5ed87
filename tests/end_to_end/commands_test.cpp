// The commands that look at checkpoints and plugins, as a user sees them.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "end_to_end/fixture.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;

using CommandsTest = TrainingTest;

TEST_F(CommandsTest, LsShowsARunOldestFirstWithWhatARollbackAbandoned) {
  ASSERT_THAT(train({}), Succeeds());
  ASSERT_THAT(train({.settings = {"resume.from=run/state/step-4"}, .stop_after = 5}), Succeeds());
  std::vector<std::string> rows;
  for (const json& row : json::parse(cairn({"ls", "run", "--json"}).out)) {
    rows.push_back(row["path"].get<std::string>() + " " + row["step"].dump() + " " + row["status"].get<std::string>());
    EXPECT_EQ(row["plugin"], "zero_sharded");
    EXPECT_GT(row["bytes"], 0);
  }
  EXPECT_THAT(rows, ElementsAre("run/state/step-4 4 committed", "run/state/step-8 8 abandoned",
                                "run/state/step-10 10 abandoned", "run/state/step-5 5 committed"));
  EXPECT_THAT(cairn({"ls", "run/state/"}), AllOf(Succeeds(), Prints("abandoned"), Prints("loss=")));
  EXPECT_THAT(cairn({"ls", "nowhere"}), ExitsWith(2));
  EXPECT_THAT(cairn({"diff", "run/state", "run/state/step-8"}),
              AllOf(ExitsWith(1), Prints("elements differ, by up to")));
}

TEST_F(CommandsTest, LsShowsHistoriesThatHaveDivergedAndTheAdviceOfTrainSettlesThem) {
  const auto statuses = [&] {
    std::vector<std::string> rows;
    for (const json& row : json::parse(cairn({"ls", "run", "--json"}).out)) {
      rows.push_back(row["step"].dump() + " " + row["status"].get<std::string>());
    }
    return rows;
  };
  ASSERT_THAT(train({.stop_after = 4}), Succeeds());
  ASSERT_THAT(run({"cp", "-a", "run", "fork"}, folder_.path()), Succeeds());
  ASSERT_THAT(train({.stop_after = 5}), Succeeds());
  ASSERT_THAT(train({.dir = "fork", .stop_after = 9}), Succeeds());
  ASSERT_THAT(run({"cp", "-a", "fork/.", "run"}, folder_.path()), Succeeds());
  EXPECT_THAT(statuses(), testing::UnorderedElementsAre("4 committed", "5 diverged", "8 diverged", "9 diverged"));

  ASSERT_THAT(train({}), AllOf(ExitsWith(2), Logs("--set resume.from=run/state/step-9")));
  EXPECT_THAT(train({.settings = {"resume.from=run/state/step-9"}}),
              AllOf(Succeeds(), Logs("resumed from run/state/step-9 at step 9"), Logs("abandons state/step-5,")));
  EXPECT_THAT(statuses(), testing::UnorderedElementsAre("4 committed", "5 abandoned", "8 committed", "9 committed",
                                                        "10 committed"));
}

TEST_F(CommandsTest, LsAndInspectMarkTheLatestAndTheBestAndGiveTheRatio) {
  // The rate is highest at the end of the warm-up, in step 2.
  ASSERT_THAT(train({.settings = {"checkpoint.export={plugin='hf_export', every={steps=1}}", "model.hidden_size=64",
                                  "checkpoint.export.keep={last=2, best=2, metric='lr', prefer='highest'}"}}),
              Succeeds());
  std::vector<std::string> marks;
  for (const json& row : json::parse(cairn({"ls", "run", "--json"}).out)) {
    for (const char* mark : {"latest", "best"}) {
      if (row[mark]) marks.push_back(row["path"].get<std::string>() + " " + mark);
    }
  }
  EXPECT_THAT(marks, testing::UnorderedElementsAre("run/export/step-2 best", "run/export/step-10 latest",
                                                   "run/state/step-10 latest"));

  const json best = json::parse(cairn({"inspect", "run/export/best", "--json"}).out);
  EXPECT_EQ(best["step"], 2);
  EXPECT_EQ(best["best"], true);
  const double ratio = best["tensor_bytes"].get<double>() / best["bytes"].get<double>();
  EXPECT_GT(ratio, 1) << "the export is compressed";
  EXPECT_THAT(cairn({"ls", "run/export"}).out,
              testing::ContainsRegex(fmt::format("step-2 +best +2 +hf_export [^\n]* {:.2f}x ", ratio)));
  EXPECT_THAT(cairn({"inspect", "run/export/step-2"}).out,
              testing::ContainsRegex(fmt::format("status +best\n.*ratio +{:.2f}x\n", ratio)));
  EXPECT_THAT(cairn({"inspect", "run/export"}).out, testing::ContainsRegex("step-10\nstatus +latest\n"));
}

TEST_F(CommandsTest, InspectSaysWhoHeldAndWroteWhatAndVerifyNamesADamagedFile) {
  const Outcome training = train({.ranks = 2, .settings = {"train.strategy=zero1"}, .stop_after = 1});
  ASSERT_THAT(training, Succeeds());
  EXPECT_EQ(training.err.find("saved "), training.err.rfind("saved ")) << "rank 0 alone logs a save";
  EXPECT_THAT(cairn({"inspect", "run/state"}), AllOf(Succeeds(), Prints("step 1, epoch 0"), Prints("x 2 sharding"),
                                                     Prints("sharded on 0-1"), Prints("rank 1")));
  const json facts = json::parse(cairn({"inspect", "run/state/latest", "--json"}).out);
  EXPECT_EQ(facts["mesh"]["sharding"], 2);
  EXPECT_EQ(facts["models"], json{"default"});

  EXPECT_THAT(cairn({"verify", "run/state"}), AllOf(Succeeds(), Prints("OK")));
  const std::string victim = facts["files"].back()["name"];
  std::string bytes = read_file(folder_ / "run/state/step-1" / victim);
  bytes.back() ^= 1;
  write_file(folder_ / "run/state/step-1" / victim, bytes);
  EXPECT_THAT(cairn({"verify", "run/state"}), AllOf(ExitsWith(1), Logs(victim + " is damaged")));
}

TEST_F(CommandsTest, VerifyCallsADeltaOkOnlyWithASoundBase) {
  ASSERT_THAT(
      train({.settings = {"checkpoint.export={plugin='hf_export', every={steps=5}, options={delta='last_full'}}"}}),
      Succeeds());
  const auto verify = [&] { return cairn({"verify", "run/export"}); };
  EXPECT_THAT(verify(), AllOf(Succeeds(), Prints("run/export/step-5\n"), Prints("step-10: OK")));
  write_file(folder_ / "run/export/step-5/config.json", "{}");
  EXPECT_THAT(verify(), AllOf(ExitsWith(1), Logs("step-5/config.json"), testing::Not(Prints("OK"))));
  fs::remove_all(folder_ / "run/export/step-5");
  EXPECT_THAT(verify(), AllOf(ExitsWith(1), Logs("base"), testing::Not(Prints("OK"))));
}

TEST_F(CommandsTest, LsPointsToTheRunsBelowAFolderAndInspectInventsNothingForAPlainModel) {
  ASSERT_THAT(train({.dir = "runs/a/first", .settings = {"checkpoint.export.plugin=hf_export"}}), Succeeds());
  EXPECT_THAT(cairn({"ls", "runs"}), AllOf(Succeeds(), Logs("a listing of its own: runs/a/first")));
  EXPECT_EQ(cairn({"ls", "runs/a/first"}).err, "");

  fs::remove(folder_ / "runs/a/first/export/step-10/cairn.json");
  const json facts = json::parse(cairn({"inspect", "runs/a/first/export/step-10", "--json"}).out);
  for (const char* unknown : {"step", "bytes", "status"}) EXPECT_TRUE(facts.at(unknown).is_null()) << unknown;
  EXPECT_EQ(facts["plugin"], "hf_export");
  EXPECT_THAT(cairn({"verify", "runs/a/first/export/step-10"}), AllOf(ExitsWith(1), Logs("no checksums to verify")));
}

TEST_F(CommandsTest, PluginsAreListedAndAFileThatIsNoneFailsTheCheck) {
  EXPECT_THAT(cairn({"plugins"}),
              AllOf(Succeeds(), Prints("ddp_full "), Prints("resumable"), Prints("max_shard_size = 5GB")));
  EXPECT_EQ(cairn({"plugins", "list"}).out, cairn({"plugins"}).out);
  EXPECT_THAT(cairn({"plugins", "check", "run.toml"}), AllOf(ExitsWith(1), Prints("FAIL"), Prints("cannot load")));
}

TEST_F(CommandsTest, TheTemplatePluginWorksOnceDroppedIntoAFolder) {
  fs::create_directory(folder_ / "mine");
  fs::copy(CAIRN_BUILD_DIR "/tests/plugins/libcairn_template.so", folder_ / "mine");
  const Settings settings{"plugins.dirs=['mine']", "checkpoint.state.plugin=template", "train.strategy=zero1"};
  ASSERT_THAT(train({.dir = "whole", .ranks = 2, .settings = settings}), Succeeds());
  ASSERT_THAT(train({.ranks = 2, .settings = settings, .stop_after = 3}), Succeeds());
  ASSERT_THAT(train({.ranks = 2, .settings = settings}), AllOf(Succeeds(), Logs("resumed from run/state/step-3")));
  EXPECT_EQ(metrics("run"), metrics("whole"));
}

}  // namespace
}  // namespace cairn::test
