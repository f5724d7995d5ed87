#pragma once

#include <exception>
#include <iostream>

namespace cairn::bench {

/// No exception may reach Python. Gives 0, or prints the error and gives 1.
template <typename Work>
int guarded(Work work) noexcept {
  try {
    work();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

}  // namespace cairn::bench
