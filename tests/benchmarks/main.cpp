// cairn_benchmarks [planning | convert] runs one benchmark, or both.
#include <cstdio>
#include <exception>
#include <string_view>

#include "benchmarks/benchmarks.h"

int main(int argc, char** argv) {
  const std::string_view only = argc > 1 ? argv[1] : "";
  if (!only.empty() && only != "planning" && only != "convert") {
    std::fputs("usage: cairn_benchmarks [planning | convert]\n", stderr);
    return 2;
  }
  try {
    // First, since a child's peak memory starts from its parent's.
    if (only != "planning") cairn::measure_convert_memory();
    if (only != "convert") cairn::measure_planning();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
