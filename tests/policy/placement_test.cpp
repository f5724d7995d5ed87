#include "policy/placement.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

namespace cairn {
namespace {

using Loads = std::vector<uint64_t>;

/// One file for each rank.
std::vector<PlacedFile> files_of_ranks(const std::vector<int>& ranks_by_host, uint64_t weight) {
  std::vector<PlacedFile> files;
  for (int host = 0; host < std::ssize(ranks_by_host); ++host) {
    files.insert(files.end(), ranks_by_host[host], {weight, {host}});
  }
  return files;
}

Loads held_by_host(const std::vector<PlacedFile>& files, size_t hosts) {
  Loads held(hosts);
  for (const PlacedFile& file : files) {
    for (const int holder : file.holders) held.at(holder) += file.weight;
  }
  return held;
}

/// Adds the copies to the files' holders, and gives the loads with them.
Loads add_copies(std::vector<PlacedFile>& files, size_t copies, Loads load) {
  const std::vector<Holders> added = place_copies(files, copies, load);
  for (size_t i = 0; i < files.size(); ++i) {
    Holders& holders = files[i].holders;
    const size_t wanted = std::max(copies, holders.size());
    for (const int host : added.at(i)) {
      holders.push_back(host);
      load.at(host) += files[i].weight;
    }
    EXPECT_EQ(holders.size(), wanted);
    EXPECT_EQ(std::set(holders.begin(), holders.end()).size(), wanted);
  }
  return load;
}

Loads received_by_host(const std::vector<int>& ranks_by_host, size_t copies) {
  std::vector<PlacedFile> files = files_of_ranks(ranks_by_host, 1);
  return add_copies(files, copies, Loads(ranks_by_host.size()));
}

/// No placement of new files does better, even if it may cut them: a host takes at most one copy of the others' files.
uint64_t least_highest_load(const Loads& written, size_t copies) {
  const uint64_t total = std::reduce(written.begin(), written.end());
  for (uint64_t level = 0;; ++level) {
    uint64_t room = 0;
    for (const uint64_t own : written) room += std::min(level, total - own);
    if (room >= total * (copies - 1)) return level;
  }
}

TEST(PlaceCopies, HostsWithUnequalNumbersOfRanksReceiveEqualShares) {
  EXPECT_THAT(received_by_host({4, 1, 1}, 2), testing::ElementsAre(2, 2, 2));
  EXPECT_THAT(received_by_host({8, 8, 2}, 2), testing::ElementsAre(6, 6, 6));
  EXPECT_THAT(received_by_host({2, 8, 8}, 2), testing::ElementsAre(6, 6, 6));
  EXPECT_THAT(received_by_host({8, 8, 2, 2}, 3), testing::Each(10));
}

TEST(PlaceCopies, AHostThatWroteMostTakesAllThatItCan) {
  EXPECT_THAT(received_by_host({10, 1, 1}, 2), testing::ElementsAre(2, 5, 5));
  EXPECT_THAT(received_by_host({4, 1, 1}, 3), testing::ElementsAre(2, 5, 5));
}

TEST(PlaceCopies, OneCopyMovesNothing) { EXPECT_THAT(received_by_host({3, 1}, 1), testing::Each(0)); }

TEST(PlaceCopies, NoHostReceivesMuchMoreThanItMustWhateverTheSizes) {
  std::mt19937 random(19);  // NOLINT(bugprone-random-generator-seed): the same cases every time
  for (int round = 0; round < 600; ++round) {
    const size_t hosts = 2 + (random() % 7);
    const size_t copies = 2 + (random() % std::min<size_t>(hosts - 1, 3));
    const uint64_t heaviest = std::array{1, 10, 100}[round % 3];
    std::vector<int> ranks(hosts);
    std::ranges::generate(ranks, [&] { return 1 + (random() % 12); });
    std::vector<PlacedFile> files = files_of_ranks(ranks, 0);
    for (PlacedFile& file : files) file.weight = random() % 2 == 0 ? 1 : 1 + (random() % heaviest);
    const uint64_t least = least_highest_load(held_by_host(files, hosts), copies);
    EXPECT_LE(std::ranges::max(add_copies(files, copies, Loads(hosts))), least + heaviest) << "round " << round;
  }
}

TEST(PlaceCopies, EmptyFilesAreCopiedToo) {
  std::vector<PlacedFile> files = files_of_ranks({2, 2, 1}, 0);
  add_copies(files, 2, Loads(3));
  EXPECT_THAT(files, testing::Each(testing::Field(&PlacedFile::holders, testing::SizeIs(2))));
}

TEST(PlaceCopies, ANewHostTakesWhatTheLostOneHad) {
  std::vector<PlacedFile> files = files_of_ranks({4, 4, 4, 4}, 10);
  add_copies(files, 2, Loads(4));
  for (PlacedFile& file : files) std::erase(file.holders, 1);
  EXPECT_THAT(add_copies(files, 2, held_by_host(files, 4)), testing::Each(80));
}

TEST(PlaceCopies, TheHostsThatAreLeftShareWhatALostOneHad) {
  for (size_t hosts = 3; hosts <= 9; ++hosts) {
    std::vector<PlacedFile> files = files_of_ranks(std::vector(hosts, 8), 1);
    add_copies(files, 2, Loads(hosts));
    for (PlacedFile& file : files) std::erase(file.holders, static_cast<int>(hosts - 1));
    const auto [least, most] = std::ranges::minmax(add_copies(files, 2, held_by_host(files, hosts - 1)));
    EXPECT_LE(most - least, 2) << hosts << " hosts";
  }
}

TEST(PlaceCopies, EachFileGetsJustTheCopiesThatItLacks) {
  std::mt19937 random(20);  // NOLINT(bugprone-random-generator-seed): the same cases every time
  for (int round = 0; round < 300; ++round) {
    Holders hosts(1 + (random() % 7));
    std::iota(hosts.begin(), hosts.end(), 0);
    const size_t copies = 1 + (random() % hosts.size());
    std::vector<PlacedFile> files(random() % 20);
    for (PlacedFile& file : files) {
      file.weight = random() % 1000;
      std::ranges::sample(hosts, std::back_inserter(file.holders), 1 + static_cast<int>(random() % 4), random);
    }
    const Loads load = add_copies(files, copies, held_by_host(files, hosts.size()));
    EXPECT_THAT(place_copies(files, copies, load), testing::Each(testing::IsEmpty()));
  }
}

}  // namespace
}  // namespace cairn
