#include "state/chunks.h"

#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "state/catalog.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

Catalog catalog_of_chunks(const Shape& shape, const std::vector<ChunkCut>& cuts, int size, RankList holders = {}) {
  if (holders.empty()) {
    holders.resize(size);
    std::iota(holders.begin(), holders.end(), 0);
  }
  return merge_declarations({.data = size},
                            {{holders, {{{.model = "m", .name = "w", .shape = shape}, {.chunks = cuts}}}}});
}

TEST(Chunks, AreAsLongAsTheyCanBeAndLeaveTheLastOnesShortOrEmpty) {
  const std::vector<ChunkCut> cuts{{.dimension = 0, .parts = 4}};
  std::vector<int64_t> lengths(4);
  for (int piece = 0; piece < 4; ++piece) lengths[piece] = box_of_piece(cuts, {5}, piece).count();
  EXPECT_THAT(lengths, testing::ElementsAre(2, 2, 1, 0));
}

TEST(Chunks, TheCatalogFindsJustTheRanksThatHoldSomeOfASlice) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat
  const auto below = [&](int64_t limit) { return static_cast<int>(random() % limit); };
  for (int trial = 0; trial < 300; ++trial) {
    const Shape shape{1 + below(9), 1 + below(9)};
    std::vector<ChunkCut> cuts;
    int size = 1 + below(2);
    for (int count = 1 + below(3); count > 0; --count) {
      cuts.push_back({.dimension = below(2), .parts = 2 + below(3), .stride = size});
      size *= cuts.back().parts;
    }
    std::ranges::shuffle(cuts, random);
    const Catalog catalog = catalog_of_chunks(shape, cuts, size);

    Slice wanted{.offset = {below(shape[0]), below(shape[1])}};
    wanted.extent = {1 + below(shape[0] - wanted.offset[0]), 1 + below(shape[1] - wanted.offset[1])};
    wanted.end = element_count(wanted.extent);
    RankList expected;
    for (int rank = 0; rank < size; ++rank) {
      bool shares = false;
      for_each_shared_run(catalog.held(0, rank).value().slice, wanted, [&](const auto& /*run*/) { shares = true; });
      if (shares) expected.push_back(rank);
    }
    RankList found;
    int64_t elements = 0;
    catalog.for_each_part(0, wanted, [&](const Catalog::Part& part) {
      std::ranges::copy(catalog.rank_sets()[part.replicas], std::back_inserter(found));
      for_each_shared_run(part.slice, wanted, [&](const auto& run) { elements += run.count; });
    });
    EXPECT_THAT(found, testing::UnorderedElementsAreArray(expected)) << "trial " << trial;
    EXPECT_EQ(elements, wanted.count()) << "trial " << trial;
  }
}

TEST(Chunks, APieceThatNoRankHoldsIsAGapUnlessItIsEmpty) {
  const std::vector<ChunkCut> cuts{{.dimension = 0, .parts = 3}};
  EXPECT_THAT([&] { catalog_of_chunks({6}, cuts, 3, {0, 1}); }, Fails(Error::Kind::usage, "no rank holds element 4"));
  EXPECT_TRUE(catalog_of_chunks({4}, cuts, 3, {0, 1}).has_chunks());
}

}  // namespace
}  // namespace cairn::test
