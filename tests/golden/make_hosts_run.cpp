// make_hosts_run FOLDER leaves a run in FOLDER/run, and the folders of its hosts a, b and c in FOLDER/hosts.
// Host c dies as it is about to commit step 3, which the others have done. Only at that step do the tensors hold their
// patterns.
#include <atomic>
#include <cstdlib>
#include <iostream>

#include "base/fail.h"
#include "conformance/faulty_file_system.h"
#include "golden/hosts_job.h"

int main(int argc, char** argv) try {
  using namespace cairn;
  if (argc != 2) return 2;
  const Path root = normal_path(argv[1]);
  test::TestBucket place;
  const test::TemporaryFolder buckets;
  create_directory(buckets / "golden");
  setenv("CAIRN_DIR_ROOT", buckets.path().c_str(), 1);
  std::atomic<bool> is_dead = false;
  FaultyFileSystem dying([&](std::string_view operation, const Path& path) {
    if (operation == "rename" && path.native().ends_with("fast/step-3")) is_dead = true;
    if (is_dead) fail(Kind::io, "killed");
  });
  const auto errors = test::run_hosts_job(root, {"a", "b", "c"}, dying, [](test::PlainState& state, Engine& engine) {
    engine.resume();
    for (int step = 1; step <= 3; ++step) {
      engine.before_update();
      if (step == 3) state.fill();
      engine.end_step({});
    }
  });
  place.download(test::kGoldenRun, root / "run");
  if (is_dead) return 0;
  std::cerr << "host c never came to commit step 3: " << errors.back() << '\n';
  return 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
