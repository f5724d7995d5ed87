// For make_golden.py: leaves the run `library` in the working directory, rolled back from step 4 to 2 and then taken
// to 3.
#include <iostream>

#include "golden/library_loop.h"

int main() try {
  at::manual_seed(cairn::test::kLibrarySeed);
  cairn::Config config = cairn::Config::load("library.toml", {"run.dir=library"});
  cairn::test::run_library_loop(config, 4);
  config.resume.from = "library/zero_sharded/step-2";
  cairn::test::run_library_loop(config, 3);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
