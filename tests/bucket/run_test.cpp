// What is particular to a run in a bucket. tests/repository has what holds for every kind.
#include "base/activity.h"
#include "base/eventually.h"
#include "bucket/fixture.h"
#include "core/thread_group.h"
#include "engine/transfer_log.h"
#include "manifest/verify.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

constexpr const char* kWeights = "default/model-00001-of-00001.safetensors";

/// Collects the log while it lives.
class LogLines {
 public:
  LogLines() {
    log::set_level(log::Level::info);
    log::set_sink([this](log::Level, const std::string& line) {
      const std::scoped_lock lock(mutex_);
      text_ += line + "\n";
    });
  }
  ~LogLines() { log::set_sink({}); }

  std::string text() {
    const std::scoped_lock lock(mutex_);
    return text_;
  }

 private:
  std::mutex mutex_;
  std::string text_;
};

using BucketRunTest = BucketFixture;

TEST_F(BucketRunTest, ResumesPrunesAndLeavesARunWhoseNameItStartsAlone) {
  config_.dir = bucket_ / "run-2";
  train_to(1);
  const auto neighbour = bucket_.contents(config_.dir);
  config_.dir = run_.string() + "/";
  EXPECT_EQ(train_to(3), 0);
  EXPECT_EQ(train_to(11), 3);
  EXPECT_THAT(names_in(saves_), ElementsAre("latest", "step-10", "step-11"));
  EXPECT_EQ(resolve_checkpoint(store(), saves_ / "latest"), saves_ / "step-11");
  EXPECT_EQ(bucket_.contents(bucket_ / "run-2"), neighbour);
}

TEST_F(BucketRunTest, TheServerCopiesAFileThatHasNotChanged) {
  const std::string file = "reference/model-00001-of-00001.safetensors";
  Names copies;
  std::atomic<int> uploads = 0;
  WatchedBucket watched(bucket_.bucket(), [&](std::string_view operation, const Path& path) {
    if (operation == "upload") ++uploads;
    if (operation != "copy") return;
    copies.push_back(path.lexically_relative(saves_));
    // A slow copy must not look like a job that is stuck.
    EXPECT_TRUE(eventually(60, [seen = activity().load()] { return activity() > seen; }));
  });
  PlainJob job(config_, through(watched));
  std::vector<std::byte>& reference = job.state.add({.model = "reference", .name = "w", .shape = {3 << 20}}).bytes;
  job.engine.resume();
  const auto save_and_verify = [&](int step) {
    job.engine.end_step({});
    const Path saved = saves_ / ("step-" + std::to_string(step));
    EXPECT_THAT(find_damage(store(), saved, read_manifest(store(), saved)), ElementsAre());
  };
  for (int step = 1; step <= 4; ++step) save_and_verify(step);
  EXPECT_THAT(copies, ElementsAre("step-3/" + file, "step-4/" + file));
  EXPECT_EQ(uploads, 2);

  // Someone replaces one copy, and then the end of the weights changes.
  std::string other = read_text(store(), saves_ / "step-3" / file, UINT64_MAX);
  other[other.size() / 2] ^= 1;
  store().put(saves_ / "step-3" / file, other);
  save_and_verify(5);
  reference[reference.size() - 4] = std::byte{1};
  save_and_verify(6);
  EXPECT_EQ(copies.size(), 2);
  EXPECT_EQ(uploads, 4);
}

TEST_F(BucketRunTest, AKilledSaveLeavesATombstoneAndItsNameLeadsToTheNextTry) {
  kill_at("write", saves_ / "step-2/cairn.json");
  EXPECT_THAT(listed(), ElementsAre("step-1"));
  EXPECT_THAT([&] { resolve_checkpoint(store(), saves_ / "step-2"); }, Fails(Kind::usage, "has not finished"));
  EXPECT_EQ(train_to(2), 1);
  EXPECT_THAT(bucket_.contents(saves_ / "step-2"), ElementsAre(std::pair("cairn.json", std::string(kTombstone))));
  EXPECT_THAT(listed(), ElementsAre("step-1", "step-2.v2"));
  EXPECT_EQ(resolve_checkpoint(store(), saves_ / "step-2"), saves_ / "step-2.v2");
}

TEST_F(BucketRunTest, AKilledRemovalIsFinishedButSparesTheUsersFiles) {
  train_to(2);
  store().put(saves_ / "step-1/eval/scores.txt", "mine");
  kill_at("remove", saves_ / "step-1" / kWeights);
  EXPECT_THAT(listed(), ElementsAre("step-2", "step-3"));
  train_to(3);
  EXPECT_THAT(bucket_.contents(saves_ / "step-1"), ElementsAre(Key("cairn.json"), Key("eval/scores.txt")));
}

TEST_F(BucketRunTest, TouchesNeitherAnUploadThatIsGoingOnNorAClaimThatWasCopiedHere) {
  kill_at("write", saves_ / "step-2/cairn.json");
  const auto draft = bucket_.contents(saves_ / "step-2");
  auto upload = draft;
  upload.erase(std::string(kClaimName));
  for (const auto& [key, text] : draft) store().put(saves_ / "step-3" / key, text);
  for (const auto& [key, text] : upload) store().put(saves_ / "step-4" / key, text);
  train_to(6);
  EXPECT_EQ(bucket_.contents(saves_ / "step-3"), draft);
  EXPECT_EQ(bucket_.contents(saves_ / "step-4"), upload);
}

TEST_F(BucketRunTest, FallsBackFromDamageAndKeepsIt) {
  train_to(2);
  std::string bytes = read_text(store(), saves_ / "step-2" / kWeights, kBlockSize);
  bytes.back() ^= 1;
  store().put(saves_ / "step-2" / kWeights, bytes);
  EXPECT_EQ(train_to(4), 1);
  EXPECT_THAT(listed(), ElementsAre("step-2 (damaged)", "step-3", "step-4"));

  store().remove(saves_ / "step-4" / kWeights);
  store().put(saves_ / "step-3" / kWeights, read_text(store(), saves_ / "step-3" / kWeights, kBlockSize) + "more");
  EXPECT_THAT([&] { train_to(5); }, Fails(Kind::damaged, "will not start over"));
}

TEST_F(BucketRunTest, ARollbackKeepsWhatItAbandons) {
  train_to(3);
  config_.resume.from = saves_ / "step-2";
  EXPECT_EQ(train_to(4), 2);
  EXPECT_EQ(train_to(4), 4) << "a requeued job does not roll back again";
  EXPECT_THAT(listed(), ElementsAre("step-3 (branch-0)", "step-3.v2", "step-4"));
  LogLines lines;
  EXPECT_EQ(resolve_checkpoint(store(), saves_ / "step-3"), saves_ / "step-3");
  EXPECT_THAT(lines.text(), HasSubstr("saved in its place is " + (saves_ / "step-3.v2").string()));
}

TEST_F(BucketRunTest, TwoLocalOriginsAreToldApart) {
  for (const int step : {1, 2}) {
    config_.dir = local_ / std::to_string(step);
    train_to(step);
  }
  config_.dir = run_;
  for (const int step : {1, 2}) {
    config_.resume.from = local_ / std::to_string(step) / "saves";
    EXPECT_EQ(train_to(5), step);
  }
}

TEST_F(BucketRunTest, AMarkOfTheUsersKeepsACheckpointEvenFromARunningJob) {
  PlainJob job(config_);
  job.engine.resume();
  job.train_to(2);
  store().put(saves_ / "step-1" / kMarkName, "");
  job.train_to(5);
  EXPECT_THAT(listed(), ElementsAre("step-1 (kept)", "step-4", "step-5"));
}

TEST_F(BucketRunTest, AMarkUnderTheNameThatLeadsToACheckpointKeepsItToo) {
  kill_at("write", saves_ / "step-2/cairn.json");
  train_to(2);
  store().put(saves_ / "step-2" / kMarkName, "");
  train_to(5);
  EXPECT_THAT(listed(), ElementsAre("step-2.v2", "step-4", "step-5"));
}

TEST_F(BucketRunTest, AnOverlappedSaveOfTheLastStepKeepsItsName) {
  config_.streams[0].mode = SaveMode::overlap;
  train_to(3);
  EXPECT_THAT(names_in(saves_), ElementsAre("latest", "step-2", "step-3"));
  // This one cannot wait for its validation, which needs it to be written.
  config_.streams[0].staging_limit = 1;
  train_to(5);
  EXPECT_EQ(read_summary(store(), resolve_checkpoint(store(), saves_ / "step-5")).progress.step, 5);
}

TEST_F(BucketRunTest, DoesNotPruneWhatIsLeftWhenTheUserDeletesANewerOne) {
  PlainJob job(config_);
  job.engine.resume();
  job.train_to(2);
  bucket_.bucket().remove_all(saves_ / "step-2", bucket_.bucket().keys_in(saves_ / "step-2"));
  job.train_to(3);
  EXPECT_THAT(listed(), ElementsAre("step-1", "step-3"));
}

TEST_F(BucketRunTest, ASaveOfTheSameStepReplacesTheOldOneOnlyOnceItIsCommitted) {
  train_to(2);
  store().put(saves_ / "step-2/notes.txt", "mine");
  Names at_commit;
  WatchedBucket watched(bucket_.bucket(), [&](std::string_view operation, const Path& path) {
    if (operation == "remove" && path == saves_ / "step-2/cairn.json") at_commit = listed();
  });
  PlainJob job(config_, through(watched));
  job.engine.resume();
  job.engine.save("");
  EXPECT_THAT(at_commit, ElementsAre("step-1", "step-2", "step-2.v2"));
  EXPECT_THAT(listed(), ElementsAre("step-1", "step-2.v2"));
  EXPECT_THAT(bucket_.contents(saves_ / "step-2"), ElementsAre(Key("notes.txt")));
  EXPECT_EQ(resolve_checkpoint(store(), saves_ / "step-2"), saves_ / "step-2.v2");
}

TEST_F(BucketRunTest, ACommitThatLandsAfterItsFilesHaveGoneIsTakenBack) {
  WatchedBucket watched(bucket_.bucket(), [&](std::string_view operation, const Path& path) {
    if (operation != "write" || path != saves_ / "step-2/cairn.json") return;
    bucket_.bucket().remove_all(saves_ / "step-2", bucket_.bucket().keys_in(saves_ / "step-2"));
  });
  EXPECT_THAT([&] { train_to(2, through(watched)); }, Fails(Kind::io, "deleted while it was being committed"));
  EXPECT_THAT(listed(), ElementsAre("step-1"));
}

TEST_F(BucketRunTest, AFileOfTheUsersThatIsNamedLatestIsNoAlias) {
  config_.dir = local_ / "run";
  for (const char* text : {"global_step100", "notes\n", "step-1\nwas the good one\n"}) {
    write_file(local_ / "run/saves/latest", text);
    train_to(1);
    EXPECT_EQ(read_file(local_ / "run/saves/latest"), text);
  }
}

TEST_F(BucketRunTest, AFailedSaveIsClearedAwayByTheSameJobOnceTheServerIsBack) {
  config_.streams[0].on_error = OnError::go_on;
  std::atomic<bool> is_down = true;
  WatchedBucket flaky(bucket_.bucket(), [&](std::string_view operation, const Path& path) {
    if (is_down && operation == "write" && path == saves_ / "step-2/cairn.json") fail(Kind::io, "down");
  });
  PlainJob job(config_, through(flaky));
  job.engine.resume();
  job.train_to(2);
  EXPECT_TRUE(exists(store(), saves_ / "step-2" / kWeights));
  is_down = false;
  job.train_to(3);
  EXPECT_THAT(bucket_.contents(saves_ / "step-2"), ElementsAre(Key("cairn.json")));
  EXPECT_THAT(listed(), ElementsAre("step-1", "step-3"));
}

TEST_F(BucketRunTest, DeltasKeepTheirBaseAndFindItInADownloadedCopy) {
  config_.streams = {stream_of("saves", "hf_export", {.steps = 1})};
  config_.streams[0].keep.last = 1;
  config_.streams[0].options = {{"delta", "last_full"}, {"full_every", int64_t{0}}};
  train_to(3);
  EXPECT_THAT(listed(), ElementsAre("step-1", "step-3"));
  bucket_.download(run_, local_ / "run");
  for (const Path& stream : {saves_, local_ / "run/saves"}) {
    PlainJob job(Config{.plugin_dirs = {kStoragePlugins}});
    job.engine.load_weights(stream / "latest", "");
    EXPECT_EQ(job.weight(), 3) << stream;
  }
}

TEST_F(BucketRunTest, AFolderUnderstandsEveryMarkerThatIsDownloadedIntoIt) {
  kill_at("write", saves_ / "step-2/cairn.json");
  kill_at("write", saves_ / "step-4/cairn.json");
  store().put(saves_ / "step-3" / kMarkName, "damaged\n");
  bucket_.download(run_, local_ / "run");
  EXPECT_THAT(listed_in(local_ / "run/saves"), ElementsAre("step-2.v2", "step-3 (damaged)"));
  config_.dir = local_ / "run";
  EXPECT_EQ(train_to(6), 2);
  EXPECT_THAT(listed_in(local_ / "run/saves"), ElementsAre("step-3.earlier (damaged)", "step-5", "step-6"));
  EXPECT_TRUE(is_symlink(local_ / "run/saves/latest"));
}

TEST_F(BucketRunTest, AnUploadedCopyOfLatestStaysIfItIsTheOnlySoundOne) {
  config_.dir = local_ / "run";
  train_to(2);
  bucket_.upload(local_ / "run", run_);
  store().put(saves_ / "step-2" / kWeights, "cut short");
  config_.dir = run_;
  EXPECT_EQ(train_to(4), 2);
  EXPECT_THAT(find_damage(store(), saves_ / "latest", read_manifest(store(), saves_ / "latest")), testing::IsEmpty());
}

TEST_F(BucketRunTest, WarnsOfAServerThatIgnoresConditionsAndPutsNoTombstoneOnACheckpointThere) {
  kill_at("remove", saves_ / "step-2" / kClaimName);
  WatchedBucket careless(bucket_.bucket(), [](std::string_view /*operation*/, const Path& /*path*/) {});
  careless.ignores_conditions = true;
  LogLines lines;
  EXPECT_EQ(train_to(3, through(careless)), 2);
  EXPECT_THAT(lines.text(), HasSubstr("accepts conditional writes but ignores them"));
}

TEST_F(BucketRunTest, SeveralRanksWriteOnePrefixAndAnotherNumberResumesIt) {
  config_.streams[0].plugin = "zero_sharded";
  for (const int ranks : {3, 2}) {
    const auto errors = run_ranks(ranks, [&](Group& steps, Group& commits) {
      const Mesh mesh{.sharding = ranks};
      PlainState state(mesh, steps.rank());
      state.add({.model = "default", .name = "w", .shape = {1000}}, {.shape = {{1000}}, .flat = Placement::Flat{}});
      if (ranks == 3) state.fill();
      Engine engine(config_, mesh, steps, commits, state);
      engine.resume();
      EXPECT_THAT(state.wrong(), testing::IsEmpty());
      engine.end_step({});
    });
    EXPECT_THAT(errors, testing::Each(""));
  }
  EXPECT_THAT(names_in(saves_), ElementsAre("latest", "step-1", "step-2"));
}

TEST_F(BucketRunTest, AKeptFileIsStoredBeforeEachCommitAndAtTheEnd) {
  for (const Path& run : {run_, local_ / "run"}) {
    config_.dir = run;
    std::string log = "first";
    PlainJob job(config_);
    job.engine.keep_file("log.txt", [&] { return log; });
    for (const char* name : {"saves", "cairn-run.json", ".cairn-lease", "a/b", ""}) {
      EXPECT_THAT([&] { job.engine.keep_file(name, {}); }, Fails(Kind::usage, "cannot keep"));
    }
    job.engine.resume();
    job.train_to(1);
    log = "second";
    EXPECT_EQ(read_text(store(), run / "log.txt", kBlockSize), "first");
    job.engine.finish();
    EXPECT_EQ(read_text(store(), run / "log.txt", kBlockSize), "second");
  }
}

TEST(TransferLogTest, TellsOnlyOfATransferThatGoesOnForLong) {
  double now = 0;
  TransferLog transfers([&] { return now; });
  LogLines lines;
  for (const int seconds : {0, 5, 100, 105}) {
    now = seconds;
    transfers.add(10'000'000);
  }
  EXPECT_EQ(lines.text(), "");
  now = 110;
  transfers.add(10'000'000);
  EXPECT_THAT(lines.text(), HasSubstr("has moved 30 MB in 10s"));
}

}  // namespace
}  // namespace cairn::test
