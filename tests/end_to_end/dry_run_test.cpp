// A dry run changes nothing, and foretells what the same command then does for real.
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "base/text.h"
#include "end_to_end/fixture.h"
#include "store/file_system.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::IsSupersetOf;
using testing::Not;
using testing::UnorderedElementsAre;

/// Checkpoints, each as "run/STREAM/NAME".
using Paths = std::set<std::string>;

/// The checkpoints in the report's rows for one action, none of which may be long enough to be cut short.
Paths foretold(const Outcome& report, const std::string& action) {
  Paths paths;
  for (std::string line : split(report.out, '\n')) {
    std::erase(line, ',');
    std::istringstream in(line);
    const std::vector<std::string> words(std::istream_iterator<std::string>(in), {});
    if (words.size() < 6 || words[1] != action) continue;
    EXPECT_EQ(words[2], std::to_string(words.size() - 5)) << line;
    for (size_t i = 5; i < words.size(); ++i) paths.insert("run/" + words[0] + "/" + words[i]);
  }
  return paths;
}

Paths saved_in(const Outcome& training) {
  Paths paths;
  for (const std::string& line : split(training.err, '\n')) {
    const std::vector<std::string> words = split(line, ' ');
    if (words.size() > 2 && words[1] == "saved") paths.insert(words[2]);
  }
  return paths;
}

class DryRunTest : public TrainingTest {
 protected:
  /// Every name below the folder, with the time of its last change and its contents.
  std::map<fs::path, std::pair<fs::file_time_type, std::string>> disk() const {
    std::map<fs::path, std::pair<fs::file_time_type, std::string>> all{{"", {last_write_time(folder_.path()), ""}}};
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder_.path())) {
      all[entry] = {entry.last_write_time(), entry.is_regular_file() ? read_file(entry) : ""};
    }
    return all;
  }

  Outcome dry_run(const Training& training) const {
    const auto before = disk();
    Outcome outcome = run(training.command() + Command{"--dry-run"}, folder_.path());
    EXPECT_TRUE(disk() == before) << "the dry run changed the disk";
    return outcome;
  }

  nlohmann::json listing() const { return nlohmann::json::parse(cairn({"ls", "run", "--json"}).out); }

  Paths on_disk() const {
    Paths paths;
    for (const nlohmann::json& one : listing()) paths.insert(one["path"]);
    return paths;
  }
};

TEST_F(DryRunTest, ForetellsWhatANewRunWritesAndKeeps) {
  const Training training{
      .ranks = 2,
      .settings = {"train.strategy=zero3", "train.precision=bf16",
                   "checkpoint.state={plugin='zero_sharded', every={steps=2}, keep={last=1, every_steps=6}}",
                   // The save at the end finds its name taken.
                   "checkpoint.epochs={plugin='ddp_full', every={epochs=1}, name='epoch{epoch}'}",
                   // The last is a delta, whose base stays.
                   "checkpoint.export={plugin='hf_export', every={steps=3}, keep={last=1}}",
                   "checkpoint.export.options={delta='last_full', full_every=2, dtype='fp32'}"}};
  const Outcome report = dry_run(training);
  ASSERT_THAT(report, AllOf(Succeeds(), Prints("new weights"), Prints("1 to 10"), Not(Logs("warning"))));
  const Outcome real = train(training);
  ASSERT_THAT(real, Succeeds());

  EXPECT_EQ(foretold(report, "write"), saved_in(real));
  EXPECT_EQ(foretold(report, "keep"), on_disk());
  EXPECT_THAT(on_disk(), IsSupersetOf({"run/state/step-6", "run/epochs/epoch2-step-10", "run/export/step-9"}));
  uint64_t kept = 0;
  for (const nlohmann::json& one : listing())
    kept += one["stream"] == "export" ? one["tensor_bytes"].get<uint64_t>() : 0;
  EXPECT_THAT(report, Prints(format_size(kept) + "  step-9, step-10"));
}

TEST_F(DryRunTest, ForetellsAResumePastDamageAndWhatItDeletes) {
  // The stream is on another disk, and a killed save has left something there.
  fs::create_directories(folder_ / "run");
  fs::create_directories(folder_ / "elsewhere");
  fs::create_symlink("../elsewhere", folder_ / "run/state");
  ASSERT_THAT(train({.settings = {"checkpoint.state.every={steps=2}"}, .stop_after = 6}), Succeeds());
  write_file(folder_ / "elsewhere/.cairn-staging-dead/part", "half");
  const std::string victim =
      nlohmann::json::parse(cairn({"inspect", "run/state", "--json"}).out)["files"].back()["name"];
  write_file(folder_ / "run/state/step-6" / victim, "damaged");

  const Training training{.settings = {"checkpoint.state.every={steps=3}", "checkpoint.state.keep={last=2}",
                                       "checkpoint.export.plugin=hf_export"},
                          .stop_after = 8};
  const Outcome report = dry_run(training);
  ASSERT_THAT(report, AllOf(Succeeds(), Prints("resumes run/state/step-4"), Prints("5 to 8"), Logs(victim)));
  const Outcome real = train(training);
  ASSERT_THAT(real, AllOf(Succeeds(), Logs("resumed from run/state/step-4")));

  EXPECT_EQ(foretold(report, "write"), saved_in(real));
  EXPECT_THAT(foretold(report, "delete"), UnorderedElementsAre("run/state/step-2", "run/state/step-4"));
  EXPECT_THAT(foretold(report, "replace"), UnorderedElementsAre("run/state/step-6"));
  Paths expected = foretold(report, "keep");
  expected.insert("run/state/step-6.damaged");
  EXPECT_EQ(on_disk(), expected);
}

TEST_F(DryRunTest, SaysWhatItCannotKnow) {
  const Outcome report = dry_run({.settings = {"checkpoint.state.every={steps=1, overhead=0.5}", "eval.every={steps=1}",
                                               "checkpoint.state.keep={best=1, metric='eval_loss'}"}});
  EXPECT_THAT(report, AllOf(Succeeds(), Prints("step-1, step-2, ..., step-9, step-10"), Prints("by the clock"),
                            Prints("the best by eval_loss"), Not(Logs("warning"))));
}

TEST_F(DryRunTest, SaysWhereALocalStreamSavesAndWhatItHasNotChecked) {
  const Outcome report = dry_run(
      {.settings = {"checkpoint.fast={plugin='zero_sharded', every={steps=1}, keep={last=1}}",
                    "checkpoint.fast.local={dir='disks/{host}', copies=3}", "checkpoint.state.every={steps=10}"}});
  ASSERT_THAT(report, AllOf(Succeeds(), Prints("new weights, unless the hosts hold a newer local checkpoint"),
                            Prints("disks/{host}/RUN_ID/fast"), Prints("were not checked"),
                            Prints("deleted when the run finishes")));
  EXPECT_THAT(foretold(report, "keep"), UnorderedElementsAre("run/state/step-10"));

  // The run folder needs room for one checkpoint, and the hosts for three copies of two.
  ASSERT_THAT(train({.stop_after = 1}), Succeeds());
  const uint64_t bytes = listing().at(0)["tensor_bytes"];
  EXPECT_THAT(report, AllOf(Prints("needs " + format_size(bytes) + " more"),
                            Prints("at least 3 hosts, and " + format_size(6 * bytes))));
}

TEST_F(DryRunTest, RefusesWhatTheRunWould) {
  ASSERT_THAT(train({.stop_after = 1}), Succeeds());
  EXPECT_THAT(dry_run({.settings = {"model.hidden_size=32"}}), AllOf(ExitsWith(1), Logs("does not fit")));
  EXPECT_THAT(dry_run({.settings = {"checkpoint.state.options.max_shard_sise=1"}}),
              AllOf(ExitsWith(2), Logs("Did you mean")));
  EXPECT_THAT(dry_run({.dir = "corpus.txt/run"}), AllOf(ExitsWith(2), Logs("corpus.txt/run")));
  EXPECT_THAT(dry_run({.ranks = 8}), AllOf(ExitsWith(2), Logs("8 ranks cannot share")));
  const auto lock = FileSystem::local().try_lock(folder_ / "run/.cairn-lock");
  EXPECT_THAT(dry_run({}), AllOf(ExitsWith(1), Logs("another job is using")));
}

}  // namespace
}  // namespace cairn::test
