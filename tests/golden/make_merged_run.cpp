// Leaves the run `merged` in the working directory: two copies that were trained apart from step 2, to steps 6 and 7.
#include <iostream>

#include "golden/loader_loop.h"

int main() try {
  using namespace cairn::test;
  using enum std::filesystem::copy_options;
  LoaderLoop().train(loader_loop_config("merged"), 2);
  std::filesystem::copy("merged", "fork", recursive | copy_symlinks);
  LoaderLoop().train(loader_loop_config("merged"), 6);
  LoaderLoop().train(loader_loop_config("fork"), 7);
  std::filesystem::rename("fork/saves/step-7", "merged/saves/step-7");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
