// Whatever an operator does to run folders, nothing is lost, and a resume starts where it should.
#include "operator/operator.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <iostream>

#include "manifest/manifest.h"
#include "store/file_system.h"

namespace cairn::test {
namespace {

constexpr int kActions = 40;

unsigned seeds() {
  const char* chosen = std::getenv("CAIRN_OPERATOR_SEEDS");
  return chosen != nullptr ? std::stoul(chosen) : 20;
}

class OperatorTest : public testing::Test {
 protected:
  OperatorTest() { setenv("CAIRN_LOG", "off", 0); }

  /// What went wrong and all that led to it, or nothing.
  static std::string failure_of(Operator& someone) {
    try {
      for (int action = 0; action < kActions; ++action) someone.act();
      return "";
    } catch (const std::exception& error) {
      return someone.diary() + error.what();
    }
  }

  static void try_seeds(Operator::Place place, unsigned count) {
    const auto first = static_cast<unsigned>(GTEST_FLAG_GET(random_seed));
    std::map<std::string, int> counts;
    for (unsigned seed = first; seed < first + count; ++seed) {
      Operator someone(seed, place);
      const std::string failure = failure_of(someone);
      EXPECT_TRUE(failure.empty()) << "with --gtest_random_seed=" << seed << ":\n" << failure;
      for (const auto& [action, times] : someone.counts()) counts[action] += times;
    }
    for (const auto& [action, times] : counts) std::cout << "[  COUNT   ] " << times << " " << action << "\n";
    // One sequence alone may never save three times in a row.
    if (count >= 5) {
      EXPECT_GT(counts[std::string(kFilesShared)], 0);
    }
  }
};

TEST_F(OperatorTest, NoSequenceOfActionsLosesACheckpointOrResumesTheWrongHistory) {
  try_seeds(Operator::Place::folder, seeds());
}

TEST_F(OperatorTest, NorDoesOneInABucket) { try_seeds(Operator::Place::bucket, (seeds() + 3) / 4); }

/// Leaves the manifests as 1.0 wrote them, with only counters to tell one history from another.
void forget_jobs(const Path& run) {
  for (const Found& one : scan(run).checkpoints) {
    Manifest manifest = read_manifest(FileSystem::local(), one.path);
    if (!manifest.has_history()) continue;
    manifest.folder = {};
    write_file(one.path / "cairn.json", encode_manifest(manifest));
  }
}

TEST_F(OperatorTest, WithoutJobIdsInTheManifestsTheModelFindsALoss) {
  std::string failure;
  for (unsigned seed = 0; seed < 50 && failure.find(" is gone, though nothing") == std::string::npos; ++seed) {
    Operator someone(seed);
    someone.after_job = forget_jobs;
    failure = failure_of(someone);
  }
  EXPECT_THAT(failure, testing::HasSubstr("is gone, though nothing that is left supersedes it"));
}

}  // namespace
}  // namespace cairn::test
