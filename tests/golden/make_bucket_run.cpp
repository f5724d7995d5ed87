// make_bucket_run FOLDER has jobs leave every kind of marker in the run dir://golden/run, and downloads that to FOLDER.
#include <cstdlib>

#include "base/fail.h"
#include "core/plain_job.h"
#include "support/test_bucket.h"

namespace cairn::test {
namespace {

/// The job is killed as it is about to write `last_key`.
void train_until(TestBucket& place, const Config& config, const std::string& last_key) {
  std::atomic<bool> is_dead = false;
  WatchedBucket dying(*bucket_at(place.store(), config.dir), [&](std::string_view operation, const Path& path) {
    if (operation == "write" && path.native().ends_with(last_key)) is_dead = true;
    if (is_dead) fail(Kind::io, "killed");
  });
  place.store().remove(Path(config.dir) / ".cairn-lease");
  try {
    PlainJob job(config, {.open_repository = [&](Store&, const RunAddress& it) { return open_repository(dying, it); }});
    job.engine.resume();
    job.train_to(100);
  } catch (const Error&) {
    if (!is_dead) throw;
  }
}

}  // namespace
}  // namespace cairn::test

int main(int argc, char** argv) try {
  using namespace cairn;
  if (argc != 2) return 2;
  test::TestBucket place;
  const test::TemporaryFolder root;
  create_directory(root / "golden");
  setenv("CAIRN_DIR_ROOT", root.path().c_str(), 1);
  Config config{.dir = "dir://golden/run", .plugin_dirs = {test::kStoragePlugins}};
  config.streams = {{.id = "saves", .plugin = "ddp_full", .every = {.steps = 1}, .mode = SaveMode::sync}};
  test::train_until(place, config, "step-3/cairn.json");
  config.resume.from = "dir://golden/run/saves/step-1";
  test::train_until(place, config, "step-4/cairn.json");
  place.download(config.dir, argv[1]);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
