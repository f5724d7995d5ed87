// Every file of a checkpoint, damaged in every way.
#include <gmock/gmock.h>

#include "core/plain_job.h"
#include "faults/sweep.h"
#include "manifest/verify.h"
#include "store/file_system.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

struct Damage {
  std::string how;
  Path file;
  Disk disk;
};

std::string contents_of(const Disk& disk, const Path& file) { return disk.contents(disk.at(file)); }

Disk with_contents(Disk disk, const Path& file, std::string contents) {
  disk.set_contents(disk.at(file), std::move(contents));
  disk.sync_all();
  return disk;
}

Disk with_flip(const Disk& disk, const Path& file, size_t offset) {
  std::string contents = contents_of(disk, file);
  contents.at(offset) ^= 1;
  return with_contents(disk, file, contents);
}

std::vector<Path> files_of(const Disk& disk, const Path& checkpoint) {
  std::vector<Path> files{checkpoint / "cairn.json"};
  for (const FileRecord& file : read_manifest(Mount(disk).storage(), checkpoint).files) {
    files.push_back(checkpoint / file.name);
  }
  return files;
}

/// Any file of `checkpoint` may also be swapped for another of it, or for any of `other`.
std::vector<Damage> every_damage(const Disk& disk, const Path& checkpoint, const Path& other) {
  std::vector<Path> donors = files_of(disk, checkpoint);
  std::ranges::copy(files_of(disk, other), std::back_inserter(donors));
  std::vector<Damage> damages;
  for (const Path& file : files_of(disk, checkpoint)) {
    const std::string sound = contents_of(disk, file);
    for (const size_t offset : {size_t{0}, sound.size() / 2, sound.size() - 1}) {
      damages.push_back({"flipped bits", file, with_flip(disk, file, offset)});
      damages.push_back({"files cut short", file, with_contents(disk, file, sound.substr(0, offset))});
    }
    damages.push_back({"files lengthened", file, with_contents(disk, file, sound + '\0')});
    damages.push_back({"files deleted", file, disk});
    damages.back().disk.remove(file);
    for (const Path& donor : donors) {
      const std::string swapped = contents_of(disk, donor);
      if (swapped != sound) damages.push_back({"files swapped", file, with_contents(disk, file, swapped)});
    }
  }
  return damages;
}

/// What `cairn verify` says.
std::vector<std::string> complaints(FileSystem& storage, const Path& checkpoint) {
  try {
    return find_damage(storage, checkpoint, read_manifest(storage, checkpoint));
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), Error::Kind::damaged);
    return {error.what()};
  }
}

/// Steps 0 and 1 of job 1.
Disk trained(const Scene& scene) { return after(first_run(scene)).disk; }

class AnyFormat : public testing::TestWithParam<Scene> {
 protected:
  const Scene& scene_ = GetParam();
  Path older_ = scene_.saves() / "step-0";
  Path newest_ = scene_.saves() / "step-1";
  Disk disk_ = trained(scene_);
};

TEST_P(AnyFormat, VerifyNamesTheDamagedFileAndALoadByNameNeverGivesOtherBytes) {
  for (const auto& [how, file, disk] : every_damage(disk_, newest_, older_)) {
    SCOPED_TRACE(how + ": " + file.string());
    Mount mount(disk);
    ASSERT_THAT(complaints(mount.storage(), newest_), testing::Contains(HasSubstr(file)));
    const Errors errors = scene_.load(storage_of(mount), newest_, {1, 1});
    // An export without its manifest is a plain model folder, and only a delta cannot be read as one.
    const bool is_plain = !scene_.resumable() && how == "files deleted" && file.filename() == "cairn.json";
    if (is_plain) {
      ASSERT_THAT(errors, Each(testing::Conditional(scene_.format.starts_with("delta"), HasSubstr("base"), "")));
    } else {
      ASSERT_THAT(errors, Each(HasSubstr(file.filename() == "cairn.json" ? newest_ : file)));
    }
    ASSERT_THAT(mount.disk().list(scene_.saves()), ElementsAre("latest", "step-0", "step-1"));
    tally("damage: " + how);
  }
}

INSTANTIATE_TEST_SUITE_P(, AnyFormat, testing::ValuesIn(scenes({2})), testing::PrintToStringParamName());

using Resumable = AnyFormat;

TEST_P(Resumable, EveryRankFallsBackAndTheStepIsSavedAgain) {
  const std::vector<Damage> damages = every_damage(disk_, newest_, older_);
  for (size_t i = 0; i < damages.size(); i += stride_or(scene_.ranks == 1 ? 1 : 17)) {
    const auto& [how, file, disk] = damages[i];
    SCOPED_TRACE(how + ": " + file.string());
    Mount mount(disk);
    Ledger ledger({.committed = {{1, 0}}});
    ASSERT_THAT(scene_.train(storage_of(mount), scene_.config(), {.job = 2, .saves_at_start = false}, ledger),
                Each(""));
    ASSERT_THAT(mount.disk().list(scene_.saves()), ElementsAre("latest", "step-0", "step-1", "step-1.damaged"));
    ASSERT_EQ(load_stamp(mount.storage(), newest_), (Stamp{2, 1}));
    tally("damage: fallbacks of an automatic resume");
  }
}

INSTANTIATE_TEST_SUITE_P(, Resumable, testing::ValuesIn(scenes({1, 3}, {"ddp_full", "zero_sharded"})),
                         testing::PrintToStringParamName());

using Delta = AnyFormat;

TEST_P(Delta, DamageToTheBasesWeightsIsNamed) {
  const Path base = scene_.format == "delta_of_model" ? scene_.base_model() : older_;
  for (const auto& [how, file, disk] : every_damage(disk_, base, newest_)) {
    if (!file.filename().string().starts_with("model")) continue;
    Mount mount(disk);
    ASSERT_THAT(scene_.load(storage_of(mount), newest_, {1, 1}), Each(HasSubstr(file))) << how;
    tally("damage: " + how);
  }
}

INSTANTIATE_TEST_SUITE_P(, Delta, testing::ValuesIn(scenes({2}, {"delta_of_last_full", "delta_of_model"})),
                         testing::PrintToStringParamName());

class DamageTest : public testing::Test {
 protected:
  Errors resume(Mount& mount) {
    Ledger ledger({.committed = {{1, 1}}});
    return scene_.train(storage_of(mount), config_, {.job = 2, .saves_at_start = false, .steps = 0}, ledger);
  }

  Scene scene_{"zero_sharded", 2};
  Config config_ = scene_.config();
  Path saves_ = scene_.saves();
  Disk disk_ = trained(scene_);
};

TEST_F(DamageTest, NoChangedByteOfTheRunRecordChangesWhichRunItIs) {
  scene_.ranks = 1;
  config_.overwrite = true;
  const Path record = saves_.parent_path() / "cairn-run.json";
  for (size_t offset = 0; offset < contents_of(disk_, record).size(); ++offset) {
    Mount mount(with_flip(disk_, record, offset));
    ASSERT_THAT(resume(mount), Each(AllOf(HasSubstr(record), HasSubstr("Delete it")))) << offset;
    tally("damage: flipped bits");
  }
  disk_.remove(record);
  Mount mount(disk_);
  EXPECT_THAT(resume(mount), Each(""));
}

TEST_F(DamageTest, AnExportsManifestInPlaceOfTheOnlyCheckpointsDoesNotStartTheRunOver) {
  config_.streams.push_back(Scene{"export_zstd"}.config().streams[0]);
  config_.streams[1].id = "export";
  Mount first({});
  Ledger ledger;
  require_success(scene_.train(storage_of(first), config_, {.saves_at_start = false}, ledger));
  Mount mount(with_contents(first.disk(), saves_ / "step-1/cairn.json",
                            contents_of(first.disk(), saves_.parent_path() / "export/step-1/cairn.json")));
  for (int start = 0; start < 2; ++start) EXPECT_THAT(resume(mount), Each(HasSubstr("will not start over")));
}

TEST_F(DamageTest, AResumeOutlastsAnyOneGarbledRead) {
  int garbled = 0;
  for (bool struck = true; struck; ++garbled) {
    int reads = 0;
    Mount mount(disk_, [&](const Call& call) {
      return call.operation == "read" && reads++ == garbled ? Fate::botched : Fate::done;
    });
    ASSERT_THAT(resume(mount), Each("")) << "read " << garbled;
    struck = reads > garbled;
  }
  EXPECT_GT(garbled, 10);
}

TEST_F(DamageTest, AMachineThatGarblesAllThatItReadsSetsNothingAside) {
  Mount mount(disk_, [](const Call& call) {
    const bool garbles = call.rank == 1 && call.operation == "read" && call.path.extension() == ".safetensors";
    return garbles ? Fate::botched : Fate::done;
  });
  EXPECT_THAT(resume(mount), Each(AllOf(HasSubstr("rank 1: "), HasSubstr("nothing is set aside"))));
  EXPECT_THAT(mount.disk().list(saves_), ElementsAre("latest", "step-0", "step-1"));
}

TEST_F(DamageTest, AnotherModelSetsNothingAside) {
  Mount mount(disk_);
  PlainJob job(config_, {mount.storage()});
  EXPECT_THAT([&] { job.engine.resume(); }, Fails(Error::Kind::mismatch, "does not fit"));
  EXPECT_THAT(mount.disk().list(saves_), ElementsAre("latest", "step-0", "step-1"));
}

}  // namespace
}  // namespace cairn::test
