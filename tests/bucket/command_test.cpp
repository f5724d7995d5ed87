// Writing single checkpoints to a bucket, as `convert` and `unpack` do.
#include "bucket/fixture.h"
#include "checkpoint/base.h"
#include "convert/convert.h"

namespace cairn::test {
namespace {

class BucketCommandTest : public BucketFixture {
 protected:
  BucketCommandTest() { train_to(2); }

  void export_step(int step, const Destination& destination, const std::map<std::string, Value>& options = {}) {
    Checkpoint source(store(), bucket_.plugins(), saves_ / ("step-" + std::to_string(step)));
    Plugin plugin(bucket_.plugins().load("hf_export"), options);
    convert(store(), bucket_.plugins(), source, plugin, 1, destination, nullptr);
  }

  Path model_ = bucket_ / "model";
};

TEST_F(BucketCommandTest, AnOverwriteRemovesOnlyWhatCairnWrote) {
  export_step(1, {model_}, {{"compression", "zstd"}});
  for (const char* name : {"README.md", "config.json", "eval/scores.txt"}) store().put(model_ / name, "mine");
  EXPECT_THAT([&] { export_step(2, {model_}); }, Fails(Kind::usage, "--overwrite"));
  export_step(2, {model_, true}, {{"compression", "none"}});
  EXPECT_EQ(read_summary(store(), model_).progress.step, 2);
  EXPECT_THAT(bucket_.bucket().keys_in(model_),
              testing::ElementsAre("README.md", "cairn.json", "config.json", "config.json.kept", "eval/scores.txt",
                                   "model.safetensors"));
  EXPECT_EQ(read_text(store(), model_ / "config.json.kept", kBlockSize), "mine");
  EXPECT_THAT(names_in(bucket_.url()), testing::ElementsAre("model", "run"));
}

TEST_F(BucketCommandTest, ReplacesNothingButAnOrdinaryCheckpoint) {
  const auto refusal = [&](const Path& path) { return usage_error_of([&] { export_step(1, {path, true}); }); };
  store().put(model_ / "notes.txt", "mine");
  EXPECT_THAT(refusal(model_), testing::HasSubstr("is no checkpoint"));
  EXPECT_THAT(refusal(model_ / "notes.txt"), testing::HasSubstr("is a file"));
  EXPECT_THAT(refusal(saves_), testing::HasSubstr("overlap"));
  store().put(saves_ / "step-2" / kMarkName, "");
  EXPECT_THAT(refusal(saves_ / "step-2"), testing::HasSubstr("is set aside"));

  export_step(1, {bucket_ / "base"});
  export_step(2, {bucket_ / "delta"}, {{"delta", "base_model"}, {"base_model", (bucket_ / "base").string()}});
  EXPECT_THAT(refusal(bucket_ / "base"), testing::HasSubstr("is the base of"));
}

TEST_F(BucketCommandTest, ASecondCommandIsRefusedWhileTheFirstWrites) {
  Manifest manifest = read_manifest(store(), saves_ / "step-1");
  manifest.files.clear();
  publish(store(), model_, manifest, [&](const Path& /*draft*/) {
    EXPECT_THAT([&] { export_step(2, {model_}); }, Fails(Kind::usage, "another command is writing"));
  });
  EXPECT_EQ(read_summary(store(), model_).progress.step, 1);
}

TEST_F(BucketCommandTest, OneThatWasFrozenLeavesItsSuccessorsResultAlone) {
  export_step(1, {model_});
  std::atomic<bool> has_frozen = false;
  WatchedBucket watched(bucket_.bucket(), [&](std::string_view operation, const Path& path) {
    if (operation != "write" || path != model_ / kClaimName || has_frozen.exchange(true)) return;
    store().remove(bucket_ / ".cairn-lease-model");
    export_step(2, {model_, true});
  });
  Manifest manifest = read_manifest(store(), saves_ / "step-1");
  manifest.files.clear();
  EXPECT_THAT([&] { publish(watched, model_, manifest, [](const Path& /*draft*/) {}); },
              Fails(Kind::failed, "taken over"));
  EXPECT_EQ(read_summary(store(), model_).progress.step, 2);
  export_step(1, {model_, true});
}

TEST_F(BucketCommandTest, AnUploadedDeltaDoesNotLookForItsBaseInAnotherBucket) {
  export_step(1, {local_ / "models/base"});
  const Path delta = local_ / "a/b/c/d/e/delta";
  export_step(2, {delta}, {{"delta", "base_model"}, {"base_model", (local_ / "models/base").string()}});
  bucket_.upload(delta, bucket_ / "delta");
  EXPECT_EQ(Checkpoint(store(), bucket_.plugins(), bucket_ / "delta").base()->checkpoint().path(),
            store().resolve(local_ / "models/base"));
}

TEST_F(BucketCommandTest, AMarkKeepsACheckpointFromBeingOverwrittenInAFolderToo) {
  export_step(1, {local_ / "model"});
  write_file(local_ / "model" / kMarkName, "");
  EXPECT_THAT([&] { export_step(2, {local_ / "model", true}); }, Fails(Kind::usage, "is set aside"));
}

TEST_F(BucketCommandTest, TwoFilesOfOneNameAreNotCommitted) {
  Manifest manifest = read_manifest(store(), saves_ / "step-1");
  manifest.files.clear();
  const auto write_twice = [&](const Path& draft) {
    for (const int rank : {0, 1}) {
      FolderWriter writer(store(), draft, rank);
      writer.write("file", std::to_string(rank));
      manifest.files.push_back(writer.finish().at(0));
    }
  };
  EXPECT_THAT([&] { publish(store(), model_, manifest, write_twice); }, Fails(Kind::failed, "twice"));
  EXPECT_THAT(names_in(bucket_.url()), testing::ElementsAre("run"));
}

}  // namespace
}  // namespace cairn::test
