#pragma once

#include <gmock/gmock.h>

#include <set>

#include "base/fail.h"
#include "core/plain_job.h"
#include "manifest/markers.h"
#include "repository/listing.h"
#include "repository/resolve.h"
#include "support/errors.h"
#include "support/test_bucket.h"

namespace cairn::test {

using Names = std::vector<std::string>;

/// A run in a bucket, whose one stream saves every step and keeps two.
class BucketFixture : public testing::Test {
 protected:
  BucketFixture() {
    config_.streams[0].keep.last = 2;
    config_.streams[0].mode = SaveMode::sync;
  }

  /// Has the job's repository go through `watched`.
  static EngineServices through(WatchedBucket& watched) {
    return {.patience = 0,
            .open_repository = [&](Store&, const RunAddress& it) { return open_repository(watched, it); }};
  }

  /// Gives the step that it has resumed.
  int64_t train_to(int64_t step, const EngineServices& services = {}) {
    PlainJob job(config_, services);
    const int64_t start = job.engine.resume().step;
    EXPECT_EQ(job.weight(), static_cast<float>(start));
    job.train_to(step);
    job.engine.finish();
    return start;
  }

  /// Trains until the job is about to make this request, and fails every request from then on.
  void kill_at(std::string_view operation, const Path& path) {
    std::atomic<bool> is_dead = false;
    WatchedBucket dying(bucket_.bucket(), [&](std::string_view now, const Path& at) {
      if (now == operation && at == path) is_dead = true;
      if (is_dead) fail(Kind::io, "killed");
    });
    EXPECT_THAT([&] { train_to(100, through(dying)); }, Fails(Kind::io, "killed"));
    store().remove(run_ / ".cairn-lease");
  }

  Store& store() { return bucket_.store(); }

  /// Leaves out the empty folders that some servers list.
  std::set<std::string> names_in(const Path& folder) {
    std::set<std::string> names;
    for (const std::string& key : bucket_.bucket().keys_in(folder)) names.insert(key.substr(0, key.find('/')));
    return names;
  }

  /// Each has its mark after it, in brackets.
  Names listed_in(const Path& stream) {
    Names names;
    for (const Listed& one : list_stream(store(), stream)) {
      names.push_back(one.name() + (one.mark.empty() ? "" : " (" + one.mark + ")"));
    }
    return names;
  }
  Names listed() { return listed_in(saves_); }

  TestBucket bucket_;
  TemporaryFolder local_;
  Path run_ = bucket_ / "run";
  Path saves_ = run_ / "saves";
  Config config_{
      .dir = run_, .plugin_dirs = {kStoragePlugins}, .streams = {stream_of("saves", "ddp_full", {.steps = 1})}};
};

}  // namespace cairn::test
