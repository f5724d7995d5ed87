#pragma once

#include <cstddef>
#include <ostream>

namespace cairn::test {

/// Times Cairn's copies of `bytes` between GPU 0 and the host, beside a bare pinned cudaMemcpyAsync. Prints a line for
/// each figure, in the form that the GPU kit reads: "measured: TITLE (UNIT): SAMPLE...".
void print_copy_rates(size_t bytes, std::ostream& out);

}  // namespace cairn::test
