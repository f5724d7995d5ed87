#include "state/tiling.h"

#include <gmock/gmock.h>

#include "plugin_api/random_slices.h"
#include "plugin_api/round_trip.h"

namespace cairn::test {
namespace {

std::string failure_to_tile(const Shape& shape, const std::vector<Slice>& slices) {
  return failure_of([&] {
    check_tiling({.shape = shape}, [&](const VisitSlice& visit) {
      for (const Slice& slice : slices) visit(slice, 0);
    });
  });
}

/// Cuts a box in two, again and again, and then each box into two flat ranges.
void cut(std::mt19937& random, Slice box, int depth, std::vector<Slice>& slices) {
  box.end = element_count(box.extent);
  Slice other = box;
  if (depth == 0 || box.extent.empty()) {
    box.end = other.begin = random_between(random, 0, box.end);
    slices.insert(slices.end(), {box, other});
    return;
  }
  const size_t d = random() % box.extent.size();
  box.extent[d] = random_between(random, 0, box.extent[d]);
  other.offset[d] += box.extent[d];
  other.extent[d] -= box.extent[d];
  cut(random, box, depth - 1, slices);
  cut(random, other, depth - 1, slices);
}

bool covers_each_element_once(const Shape& shape, const std::vector<Slice>& slices) {
  std::vector<int> counts(element_count(shape));
  for (const Slice& slice : slices) {
    for_each_shared_run(Slice::whole(shape), slice, [&](const cairn::Run& run) {
      for (int64_t i = 0; i < run.count; ++i) ++counts[run.first + i];
    });
  }
  return std::ranges::count(counts, 1) == std::ssize(counts);
}

TEST(Tiling, AgreesWithCountingEachElement) {
  int refused = 0;
  for (uint32_t seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Shape shape(seed % 5);
    for (int64_t& extent : shape) extent = random_between(random, 1, 5);
    std::vector<Slice> slices;
    cut(random, Slice::whole(shape), 2, slices);
    EXPECT_EQ(failure_to_tile(shape, slices), "");

    // Moving a range within its box keeps the number of elements right.
    Slice& moved = slices[random() % slices.size()];
    const int64_t count = moved.count();
    moved.begin = random_between(random, 0, element_count(moved.extent) - count);
    moved.end = moved.begin + count;
    const bool sound = covers_each_element_once(shape, slices);
    EXPECT_EQ(failure_to_tile(shape, slices).empty(), sound);
    refused += sound ? 0 : 1;
  }
  EXPECT_GT(refused, 20);
}

TEST(Tiling, TakesNoLongerForATrillionRows) {
  constexpr int64_t kRows = int64_t{1} << 40;
  EXPECT_EQ(failure_to_tile({kRows, 2}, {{{0, 0}, {kRows, 1}, 0, kRows}, {{0, 1}, {kRows, 1}, 0, kRows}}), "");
}

}  // namespace
}  // namespace cairn::test
