// A job is frozen before each of its requests in turn. Another takes over meanwhile, and then the first wakes.
#include <cstdlib>

#include "bucket/fixture.h"
#include "manifest/verify.h"

namespace cairn::test {
namespace {

class FrozenJobTest : public BucketFixture {
 protected:
  FrozenJobTest() { setenv("CAIRN_LOG", "off", 0); }

  /// The manifest of each checkpoint, all of which must be whole.
  std::map<std::string, std::string> whole_checkpoints() {
    std::map<std::string, std::string> manifests;
    for (const Listed& one : list_stream(store(), Path(config_.dir) / "saves")) {
      EXPECT_THAT(find_damage(store(), one.path, read_manifest(store(), one.path)), testing::IsEmpty());
      manifests[one.name()] = read_text(store(), one.path / "cairn.json", kBlockSize);
    }
    return manifests;
  }

  /// Gives false if the job makes fewer requests than that.
  bool freeze_at(int requests_before) {
    const TestBucket own;
    const Path run = config_.dir = own / "run";
    train_to(2);
    std::mutex frozen;
    std::optional<int> requests_left;
    std::string struck;
    std::map<std::string, std::string> at_waking;
    WatchedBucket watched(*bucket_at(store(), run), [&](std::string_view operation, const Path& path) {
      const std::scoped_lock lock(frozen);
      if (!requests_left || (*requests_left)-- != 0) return;
      struck = fmt::format("{} of {}", operation, path.string());
      store().remove(run / ".cairn-lease");
      train_to(5);
      at_waking = whole_checkpoints();
    });
    std::string error;
    try {
      PlainJob job(config_, through(watched));
      job.engine.resume();
      // Other bytes than its successor writes for the same steps.
      job.state.tensors[0].bytes.back() = std::byte{1};
      {
        const std::scoped_lock lock(frozen);
        requests_left = requests_before;
      }
      job.train_to(3);
      {
        const std::scoped_lock lock(frozen);
        requests_left.reset();
      }
      if (struck.empty()) return false;
      job.train_to(4);
    } catch (const Error& thrown) {
      error = thrown.what();
    }
    EXPECT_THAT(error, testing::HasSubstr("another job has taken over")) << "frozen before the " << struck;
    EXPECT_EQ(whole_checkpoints(), at_waking) << "frozen before the " << struck;
    return true;
  }
};

TEST_F(FrozenJobTest, ItCommitsPrunesAndDamagesNothingWhenItWakes) {
  int requests = 0;
  while (freeze_at(requests)) ++requests;
  EXPECT_GT(requests, 20);
}

}  // namespace
}  // namespace cairn::test
