// The run that 1.2 left in a bucket: killed, rolled back to step 1, and killed again while it saved step 4.
#include <gmock/gmock.h>

#include "core/plain_job.h"
#include "golden/golden.h"
#include "manifest/markers.h"
#include "repository/resolve.h"
#include "support/scoped_variable.h"
#include "support/test_bucket.h"

namespace cairn::test {
namespace {

void expect_to_go_on(Store& store, const Path& run) {
  std::vector<std::string> listed;
  for (const Listed& one : list_run(store, run)) listed.push_back(one.name() + " " + one.mark);
  EXPECT_THAT(listed, testing::ElementsAre("step-1 ", "step-2 branch-0", "step-2.v2 ", "step-3.v2 "));
  for (const char* name : {"latest", "step-3"}) {
    EXPECT_EQ(resolve_checkpoint(store, run / "saves" / name), run / "saves/step-3.v2");
  }
  PlainJob job({.dir = run, .plugin_dirs = {kStoragePlugins}, .streams = {stream_of("saves", "ddp_full")}});
  EXPECT_EQ(job.engine.resume().step, 3);
  EXPECT_EQ(job.weight(), 3);
}

TEST(GoldenBucket, GoesOnInAFolder) { expect_to_go_on(Store::local(), Golden("1.2") / "bucket"); }

TEST(GoldenBucket, GoesOnUnderAnotherUrlWithoutWaitingForItsLease) {
  TestBucket place;
  place.upload(Golden("1.2") / "bucket", place / "run");
  expect_to_go_on(place.store(), place / "run");
  EXPECT_TRUE(exists(place.store(), place / "run/saves/step-4" / kClaimName));
}

TEST(GoldenBucket, IsClearedUpWhereItWasMade) {
  TestBucket place;
  const Golden golden("1.2");
  create_directory(golden / "golden");
  const ScopedVariable root("CAIRN_DIR_ROOT", golden.path());
  std::filesystem::remove(golden / "bucket/.cairn-lease");
  place.upload(golden / "bucket", "dir://golden/run");
  expect_to_go_on(place.store(), "dir://golden/run");
  EXPECT_THAT(place.store().list("dir://golden/run/saves/step-4"), testing::ElementsAre("cairn.json"));
}

}  // namespace
}  // namespace cairn::test
