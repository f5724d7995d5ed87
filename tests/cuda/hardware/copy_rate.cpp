// Prints how fast Cairn moves 1 GiB between a GPU and the host, beside a bare pinned cudaMemcpyAsync.
#include <iostream>

#include "cuda/copy_rates.h"
#include "cuda/hardware/presence.h"

int main() try {
  using namespace cairn::test;
  if (count_gpus() == 0) {
    std::cout << "SKIPPED: " << kNoGpu << '\n';
  } else {
    print_copy_rates(size_t{1} << 30, std::cout);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
