#include "conformance/suite.h"

#include <gmock/gmock.h>

#include "plugin_api/libraries.h"
#include "support/files.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

constexpr const char* kLoads = "loads, and starts with its default options";
constexpr const char* kRoundTrip = "round trip";
constexpr const char* kWorldSizes = "other world sizes and meshes";
constexpr const char* kOddTensors = "odd tensors";
constexpr const char* kLongNames = "long names";
constexpr const char* kSavingErrors = "I/O errors while saving";
constexpr const char* kLoadingErrors = "I/O errors while loading";
constexpr const char* kNonsense = "only reads, so it is tried only on files that are no checkpoints";

struct Verdict {
  std::vector<std::string> checks;
  std::vector<std::pair<std::string, std::string>> failures;  ///< check and message, in order
};

Verdict verdict_on(const Path& library, const std::map<std::string, Value>& options = {}) {
  Verdict verdict;
  const int count = check_conformance(library, options, [&](const std::string& check, const std::string& failure) {
    verdict.checks.push_back(check);
    if (!failure.empty()) verdict.failures.emplace_back(check, failure);
  });
  EXPECT_EQ(count, std::ssize(verdict.checks));
  return verdict;
}

struct Sound {
  std::string plugin;
  Path folder;

  friend void PrintTo(const Sound& sound, std::ostream* out) { *out << sound.plugin; }
};

class SoundPlugin : public testing::TestWithParam<Sound> {};
INSTANTIATE_TEST_SUITE_P(Conformance, SoundPlugin,
                         testing::Values(Sound{"ddp_full", kShipped}, Sound{"zero_sharded", kShipped},
                                         Sound{"hf_export", kShipped}, Sound{"template", kStartingPoints},
                                         Sound{"packed", kStartingPoints}, Sound{"frozen_slices", kOtherVersions},
                                         Sound{"frozen_deltas", kOtherVersions}, Sound{"newer_slices", kOtherVersions},
                                         Sound{"newer_deltas", kOtherVersions}));

TEST_P(SoundPlugin, PassesEveryCheck) {
  const Verdict verdict = verdict_on(GetParam().folder / file_of(GetParam().plugin));
  EXPECT_THAT(verdict.checks,
              ElementsAre(kLoads, kRoundTrip, kWorldSizes, kOddTensors, kLongNames, kSavingErrors, kLoadingErrors));
  EXPECT_THAT(verdict.failures, IsEmpty());
}

struct Broken {
  std::string plugin;
  std::string first_failed_check;
  std::string reason;

  friend void PrintTo(const Broken& broken, std::ostream* out) { *out << broken.plugin; }
};

const std::vector<Broken> kFaults{
    {"wrong_bytes", kRoundTrip, "default/embed.weight [50, 12] came back wrong"},
    {"overruns", kRoundTrip, "wrote beyond the end of a request for default/embed.weight"},
    {"one_world_size", kWorldSizes, "saved on 1 rank and read on 3 ranks: one_world_size: no rank saved this slice"},
    {"skips_scalars", kOddTensors, "actor/scalar [] came back wrong"},
    {"refuses_empty", kOddTensors, "saving on 1 rank: refuses_empty: a tensor has no elements"},
    {"saves_on_rank_zero", kWorldSizes, "saved on 2 ranks and read on 1 rank"},
    {"drops_long_names", kLongNames, "with keys of up to 300 bytes, saving on 1 rank"},
    {"plans_gap", kRoundTrip, "leaves a gap in default/embed.weight: it writes 599 of 600 elements"},
    {"plans_overlap", kRoundTrip, "slices of default/embed.weight that overlap"},
    {"ignores_write_error", kSavingErrors, "it reported success after the host had failed to"},
    {"ignores_read_error", kLoadingErrors, "it reported success after the host had failed to"},
    {"leaves_file_open", kRoundTrip, "did not close forgotten"},
    {"writes_outside", kRoundTrip, "'../outside' is not the name of a file inside the checkpoint"},
    {"writes_manifest", kRoundTrip, "'cairn.json', which belongs to the host"},
    {"crashes", kRoundTrip, "it crashed: Aborted"},
    {"exits", kRoundTrip, "it ended the process, with status 0"},
    {"lacks_read", kLoads, "though it claims to be readable"},
    {"next_major", kLoads, "was built for plugin ABI 2."},
    {"invents_tensors", kNonsense, "it found tensors in a folder of notes"},
};

class BrokenPlugin : public testing::TestWithParam<Broken> {};
INSTANTIATE_TEST_SUITE_P(Conformance, BrokenPlugin, testing::ValuesIn(kFaults));

TEST_P(BrokenPlugin, FailsForTheRightReason) {
  const Verdict verdict = verdict_on(kBroken / file_of(GetParam().plugin));
  ASSERT_FALSE(verdict.failures.empty());
  EXPECT_THAT(verdict.failures.front(), Pair(GetParam().first_failed_check, HasSubstr(GetParam().reason)));
}

TEST(Conformance, APluginMayRefuseLongNamesInItsPlan) {
  EXPECT_THAT(verdict_on(kBroken / file_of("refuses_long_names")).failures, IsEmpty());
}

TEST(Conformance, SavesWithTheOptionsGiven) {
  const Path library = kBroken / file_of("fails_by_option");
  EXPECT_THAT(verdict_on(library).failures, IsEmpty());
  EXPECT_THAT(verdict_on(library, {{"chunk_size", "2KiB"}}).failures,
              testing::Contains(Pair(kRoundTrip, HasSubstr("this chunk size is broken"))));
}

TEST(Conformance, TheShippedPluginsPassWithOtherOptions) {
  EXPECT_THAT(verdict_on(kShipped / file_of("hf_export"), {{"compression", "planes"}, {"dtype", "bf16"}}).failures,
              IsEmpty());
  EXPECT_THAT(verdict_on(kShipped / file_of("ddp_full"), {{"max_shard_size", "1"}, {"writers", "rank0"}}).failures,
              IsEmpty());
  for (const char* name : {"ddp_full", "zero_sharded"}) {
    EXPECT_THAT(verdict_on(kShipped / file_of(name), {{"compression", "planes"}}).failures, IsEmpty()) << name;
  }
}

TEST(Conformance, StopsAtALibraryThatTheHostWouldNotFind) {
  const TemporaryFolder folder;
  std::filesystem::copy_file(kStartingPoints / file_of("template"), folder / "mine.so");
  const Verdict verdict = verdict_on(folder / "mine.so");
  EXPECT_THAT(verdict.checks, ElementsAre(kLoads));
  EXPECT_THAT(verdict.failures, ElementsAre(Pair(kLoads, "the host will look for it as libcairn_template.so")));
}

}  // namespace
}  // namespace cairn::test
