#include "cairn/slice.hpp"

#include <gtest/gtest.h>

#include <map>
#include <utility>

#include "random_slices.h"

namespace cairn::test {
namespace {

using Positions = std::vector<std::pair<int64_t, int64_t>>;

/// From each element's indices in the tensor to its position in the slice's data.
std::map<Shape, int64_t> elements_of(const Slice& slice) {
  std::map<Shape, int64_t> elements;
  for (int64_t flat = slice.begin; flat < slice.end; ++flat) {
    Shape indices = slice.offset;
    int64_t rest = flat;
    for (size_t d = indices.size(); d-- > 0; rest /= slice.extent[d]) indices[d] += rest % slice.extent[d];
    elements[indices] = flat - slice.begin;
  }
  return elements;
}

Positions shared_by_brute_force(const Slice& first, const Slice& second) {
  const std::map<Shape, int64_t> in_second = elements_of(second);
  Positions shared;
  for (const auto& [indices, position] : elements_of(first)) {
    if (in_second.contains(indices)) shared.emplace_back(position, in_second.at(indices));
  }
  return shared;
}

TEST(Slice, SharedRunsAreExactlyTheSharedElementsInOrder) {
  int overlapping = 0;
  for (uint32_t seed = 0; seed < 5000; ++seed) {
    std::mt19937 random(seed);
    const Shape shape = random_shape(random);
    const Slice first = random_slice(random, shape);
    const Slice second = random_slice(random, shape);
    ASSERT_TRUE(first.fits(shape) && second.fits(shape)) << "seed " << seed;

    Positions shared;
    for_each_shared_run(first, second, [&](const cairn::Run& run) {
      EXPECT_GT(run.count, 0) << "seed " << seed;
      for (int64_t i = 0; i < run.count; ++i) shared.emplace_back(run.first + i, run.second + i);
    });
    ASSERT_EQ(shared, shared_by_brute_force(first, second)) << "seed " << seed;
    overlapping += shared.empty() ? 0 : 1;
  }
  EXPECT_GT(overlapping, 1000);
}

TEST(Slice, WholeRowsOfAHugeTensorAreOneRun) {
  const Shape shape{int64_t{1} << 30, int64_t{1} << 20};
  const Slice rows{{5, 0}, {int64_t{1} << 29, shape[1]}, 0, int64_t{1} << 49};
  std::vector<int64_t> counts;
  for_each_shared_run(Slice::whole(shape), rows, [&](const cairn::Run& run) { counts.push_back(run.count); });
  EXPECT_EQ(counts, std::vector{rows.count()});
}

TEST(Slice, DoesNotFitBeyondItsTensorOrItsBox) {
  for (const Slice& slice :
       {Slice{{3}, {2}, 0, 2}, Slice{{-1}, {2}, 0, 2}, Slice{{0}, {2}, 0, 3}, Slice{{0}, {2}, 2, 1},
        Slice{{INT64_MAX}, {INT64_MAX}, 0, 0}, Slice{{0, 0}, {1, 1}, 0, 1}}) {
    EXPECT_FALSE(slice.fits({4}));
  }
}

TEST(Shape, CountsThatCouldOverflowAreRefused) {
  EXPECT_EQ(checked_element_count({}), 1);
  EXPECT_EQ(checked_element_count({3, 0, 5}), 0);
  EXPECT_EQ(checked_element_count({-1}), std::nullopt);
  EXPECT_EQ(checked_element_count({int64_t{1} << 32, int64_t{1} << 32}), std::nullopt);
  EXPECT_EQ(checked_element_count({INT64_MAX, INT64_MAX, 0}), std::nullopt);
}

}  // namespace
}  // namespace cairn::test
