// A single file, named where a checkpoint is expected.
#include "bucket/fixture.h"
#include "checkpoint/base.h"
#include "checkpoint/side_files.h"
#include "convert/convert.h"

namespace cairn::test {
namespace {

/// The parameter says whether the file is in a bucket.
class NamedFileTest : public BucketFixture, public testing::WithParamInterface<bool> {
 protected:
  NamedFileTest() {
    train_to(2);
    write_export(saves_ / "step-2", place_ / "export", {{"compression", "none"}});
    make_folders(store(), file_.parent_path());
    store().put(file_, read_text(store(), place_ / "export/model.safetensors", kBlockSize));
    store().put(file_.parent_path() / "taxes.txt", "mine");
  }

  Manifest write_export(const Path& from, const Path& to, const std::map<std::string, Value>& options) {
    Checkpoint source(store(), bucket_.plugins(), resolve_checkpoint(store(), from));
    Plugin plugin(bucket_.plugins().load("hf_export"), options);
    return convert(store(), bucket_.plugins(), source, plugin, 1, {to}, nullptr);
  }

  Path place_ = GetParam() ? bucket_ / "place" : local_ / "place";
  Path file_ = place_ / "downloads#1/weights.safetensors";
};
INSTANTIATE_TEST_SUITE_P(InAFolderAndInABucket, NamedFileTest, testing::Bool());

TEST_P(NamedFileTest, ARunGoesBackToItOnlyUntilItsFirstCheckpoint) {
  config_.dir = local_ / "tuned";
  const Resume named{.from = file_, .mode = LoadMode::weights};
  for (const Resume& resume : {named, named, Resume()}) {
    config_.resume = resume;
    PlainJob job(config_);
    EXPECT_EQ(job.engine.resume().checkpoint, file_);
    EXPECT_EQ(job.weight(), 2);
  }
  {
    PlainJob job(config_);
    job.engine.resume();
    job.train_to(1);
    job.engine.finish();
  }
  const Manifest saved = read_manifest(store(), local_ / "tuned/saves/step-1");
  EXPECT_EQ(saved.lineage.origin, file_);
  EXPECT_EQ(origin_in(saved.values), file_);

  store().remove(file_);
  config_.resume = named;
  EXPECT_EQ(PlainJob(config_).engine.resume().step, 1);
}

TEST_P(NamedFileTest, ItsNeighboursAreNotLookedAt) {
  const Checkpoint source(store(), bucket_.plugins(), resolve_checkpoint(store(), file_));
  EXPECT_EQ(source.path(), file_);
  EXPECT_THAT(source.folder().names(), testing::ElementsAre("weights.safetensors"));
  EXPECT_THAT(omissions_of(source), testing::IsEmpty());
}

TEST_P(NamedFileTest, ADeltaFindsItAsItsBase) {
  const Path delta = file_.parent_path() / "delta";
  write_export(saves_ / "step-1", delta, {{"delta", "base_model"}, {"base_model", file_.string()}});
  EXPECT_EQ(Checkpoint(store(), bucket_.plugins(), delta).base()->checkpoint().path(), store().resolve(file_));
}

TEST_P(NamedFileTest, OneThatAManifestListsIsNotReadWithoutIt) {
  for (const Path& file : {place_ / "export/model.safetensors", place_ / "export/cairn.json",
                           saves_ / "step-2/default/model-00001-of-00001.safetensors"}) {
    EXPECT_THAT([&] { resolve_checkpoint(store(), file); }, Fails(Kind::usage, "Name that folder"));
    EXPECT_THAT([&] { Checkpoint(store(), bucket_.plugins(), file); }, Fails(Kind::usage, "Name that folder"));
  }
}

TEST_P(NamedFileTest, APartIsSplitOffOnlyWhereThePathIsNotThereAsWritten) {
  const SourcePath source = split_source(store(), file_.string() + "#state/ema");
  EXPECT_EQ(source.without_part(), file_);
  EXPECT_EQ(source.part, "state/ema");

  store().put(file_.string() + "#2", "");
  EXPECT_EQ(split_source(store(), file_.string() + "#2").file, "weights.safetensors#2");
  store().put(place_ / "downloads", "");
  EXPECT_THAT([&] { resolve_checkpoint(store(), file_.parent_path() / "weight.safetensors"); },
              Fails(Kind::usage, "Did you mean " + file_.string()));
}

TEST_P(NamedFileTest, ACairnCheckpointHasNoParts) {
  for (const Path& path : {place_ / "export#ema", run_ / "saves#ema", saves_ / "latest#ema"}) {
    EXPECT_THAT([&] { resolve_checkpoint(store(), path); }, Fails(Kind::usage, "is a Cairn checkpoint")) << path;
  }
}

}  // namespace
}  // namespace cairn::test
