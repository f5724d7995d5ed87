// Every story, in every format and every kind of repository, under the sweeps.
#include "faults/sweep.h"

#include <gmock/gmock.h>

#include "repository/resolve.h"

namespace cairn::test {
namespace {

struct SweepCase {
  std::string story;
  std::function<Story()> make;
  Scene scene;
};

std::ostream& operator<<(std::ostream& out, const SweepCase& one) {
  const std::string& kind = one.scene.repository.name;
  return out << (kind == folder_kind().name ? "" : kind + "_") << one.story << "_" << one.scene;
}

std::vector<SweepCase> every_story() {
  std::vector<SweepCase> cases;
  const auto add = [&](const std::string& name, const auto& story, const std::vector<Scene>& chosen) {
    for (const Scene& scene : chosen) cases.push_back({name, [=] { return story(scene); }, scene});
  };
  const auto add_for_each_kind = [&](const std::string& name, const auto& story, std::vector<Scene> chosen) {
    for (const RepositoryKind& kind : repository_kinds()) {
      for (Scene& scene : chosen) scene.repository = kind;
      if (kind.is_durable && !kind.is_in_bucket && !kind.is_on_hosts) add(name, story, chosen);
    }
  };
  add_for_each_kind("first_run", first_run, scenes({1, 2}, {"zero_sharded"}));
  add_for_each_kind("second_run", second_run, scenes({1, 2}));
  add_for_each_kind("going_on", going_on, scenes({1, 2}, {"ddp_full", "delta_of_last_full"}));
  add_for_each_kind("sharing", sharing, {{"ddp_full", 1}, {"zero_sharded", 2}});
  add_for_each_kind("little_staging", little_staging, scenes({2}, {"ddp_full", "export_plain"}));
  add_for_each_kind("rollback", rollback, scenes({1}, {"ddp_full"}));
  add_for_each_kind("fallback", fallback, scenes({1, 2}, {"zero_sharded"}));
  // These start from what a kill leaves of the folder's own protocol, or use no repository.
  for (const int death : {0, 1, 2}) {
    add(
        "recovery" + std::to_string(death), [=](const Scene& scene) { return recoveries(scene)[death]; },
        scenes({1}, {"zero_sharded", "export_zstd"}));
  }
  add("loading", loading, scenes({1, 3}));
  add("conversion", conversion,
      scenes({2}, {"ddp_full", "zero_sharded", "export_plain", "export_zstd", "export_planes", "delta_of_model"}));
  add("unpacking", unpacking, scenes({1}, {"export_zstd", "delta_of_last_full"}));
  return cases;
}

std::vector<SweepCase> stories_that_change_the_disk() {
  std::vector<SweepCase> cases = every_story();
  std::erase_if(cases, [](const SweepCase& one) { return one.story == "loading"; });
  return cases;
}

class IoSweep : public testing::TestWithParam<SweepCase> {};

TEST_P(IoSweep, AFailedCallBreaksNoPromise) { sweep_io(GetParam().make()); }

INSTANTIATE_TEST_SUITE_P(, IoSweep, testing::ValuesIn(every_story()), testing::PrintToStringParamName());

class PowerSweep : public testing::TestWithParam<SweepCase> {};

TEST_P(PowerSweep, APowerCutBreaksNoPromise) { sweep_power_loss(GetParam().make()); }

INSTANTIATE_TEST_SUITE_P(, PowerSweep, testing::ValuesIn(stories_that_change_the_disk()),
                         testing::PrintToStringParamName());

/// Its promise is to change nothing, whichever call to the repository under it fails.
TEST(DryRunSweep, ChangesNothingAndGivesTheCauseOfAnyFailure) {
  const Scene scene{"zero_sharded"};
  Config config = scene.config();
  config.dry_run = true;
  for (const Story& story : {first_run(scene), second_run(scene), fallback(scene), recoveries(scene)[0]}) {
    int calls = 0;
    const auto error_with_fault_at = [&](int fault) {
      calls = 0;
      Mount mount(story.disk, [&](const Call& call) {
        EXPECT_FALSE(call.changes_disk()) << call.operation << " of " << call.path;
        return ++calls == fault ? Fate::refused : Fate::done;
      });
      Ledger ledger;
      std::string error = scene.train(storage_of(mount), config, {.job = 2, .steps = 3}, ledger)[0];
      EXPECT_EQ(mount.disk().fingerprint(), story.disk.fingerprint());
      return error;
    };
    ASSERT_EQ(error_with_fault_at(0), "");
    for (int fault = calls; fault > 0; fault -= stride_or(1)) {
      EXPECT_THAT(error_with_fault_at(fault), testing::AnyOf("", testing::HasSubstr(std::string(kInjected))));
      tally("I/O: calls failed in a dry run");
    }
  }
}

TEST(SweepTwice, APowerCutWhileRecoveringFromAKilledFirstRunBreaksNoPromise) {
  sweep_kill_then_power_loss(first_run({"export_zstd"}), {.seeds = 0});
}

TEST(SweepTwice, APowerCutWhileRecoveringFromAKilledSecondRunBreaksNoPromise) {
  sweep_kill_then_power_loss(second_run({"ddp_full"}), {.seeds = 1});
}

TEST(SweepTwice, APowerCutWhileRecoveringFromAKilledConversionBreaksNoPromise) {
  sweep_kill_then_power_loss(conversion({"export_zstd"}), {.seeds = 1});
}

/// A kind of sync, known by what is synced and by the change that came just before.
struct NeededSync {
  std::string name;
  Story (*story)(const Scene&);
  std::string synced;
  std::string changed = ".*";
};

std::ostream& operator<<(std::ostream& out, const NeededSync& sync) { return out << sync.name; }

PowerLoss ignoring(const std::string& synced, const std::string& changed) {
  const testing::Matcher<std::string> is_synced = testing::MatchesRegex(synced);
  const testing::Matcher<std::string> is_changed = testing::MatchesRegex(changed);
  return {.seeds = 100, .ignores = [=](const Call& sync, const Path& last) {
            return is_synced.Matches(sync.path) && is_changed.Matches(last);
          }};
}

const auto kFindsALoss = testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("power cut"));

class WithoutOneSync : public testing::TestWithParam<NeededSync> {};

TEST_P(WithoutOneSync, ThePowerLossSweepFails) {
  const NeededSync& sync = GetParam();
  EXPECT_THAT([&] { sweep_power_loss(sync.story({"ddp_full"}), ignoring(sync.synced, sync.changed)); }, kFindsALoss);
  tally("power: kinds of sync taken out, and missed");
}

const std::vector<NeededSync> kNeededSyncs{
    {"tensor_file", first_run, ".*safetensors"},
    {"rank_values", first_run, ".*ranks/0.json"},
    {"manifest", first_run, ".*/cairn.json"},
    {"model_folder", first_run, ".*/default"},
    {"staging_folder", first_run, ".*/.cairn-staging-[^/]*"},
    {"name_of_the_manifest", first_run, ".*/.cairn-staging-[^/]*", ".*/cairn.json"},
    {"new_run_folder", first_run, "/simulated"},
    {"new_stream_folder", first_run, ".*/run"},
    {"run_record", first_run, ".*cairn-run.json.*"},
    {"commit", first_run, ".*/saves", ".*/step-."},
    {"rename_before_deleting", second_run, ".*/saves", ".*/.cairn-trash-[^/]*"},
    {"setting_aside", rollback, ".*/saves", ".*branch-0"}};

INSTANTIATE_TEST_SUITE_P(, WithoutOneSync, testing::ValuesIn(kNeededSyncs), testing::PrintToStringParamName());

/// Once its branch has a checkpoint, that tells of the rollback too. Until then only the run record does.
TEST(WithoutTheSyncOfTheRunRecordsName, APowerCutUndoesARollbackThatHasNotSavedYet) {
  const Scene scene{"ddp_full"};
  Config config = scene.config();
  config.resume.from = scene.saves() / "step-0";
  for (const auto& [fate, newest] : {std::pair(Fate::done, "step-0"), std::pair(Fate::skipped, "step-1")}) {
    Mount mount(after(first_run(scene)).disk, [&, fate = fate](const Call& call) {
      return call.is_sync() && call.path == config.dir ? fate : Fate::done;
    });
    Ledger ledger;
    require_success(scene.train(storage_of(mount), config, {.job = 2, .saves_at_start = false, .steps = 0}, ledger));
    EXPECT_EQ(resolve_checkpoint(Mount(mount.disk().synced_part()).storage(), scene.saves()), scene.saves() / newest);
  }
  tally("power: kinds of sync taken out, and missed");
}

TEST(WithoutTheSyncOfWhatAKilledJobLeft, ThePowerLossSweepFails) {
  PowerLoss loss = ignoring("/", "");
  loss.seeds = 0;
  EXPECT_THAT([&] { sweep_kill_then_power_loss(first_run({"ddp_full"}), loss); }, kFindsALoss);
  tally("power: kinds of sync taken out, and missed");
}

}  // namespace
}  // namespace cairn::test
