// Apart from the manifest and the files, what a rank sends and receives must not follow the number of ranks.
#include <numeric>

#include "base/cbor.h"
#include "core/played_ranks.h"
#include "group/alike.h"
#include "local/hosts.h"
#include "repository/hosts/file_directory.h"

namespace cairn::test {
namespace {

/// The most that any rank has had, over a job that saves and prunes, and then one in which a host is new.
struct Traffic {
  size_t longest_sum = 0;
  size_t longest_broadcast = 0;  ///< of those that have neither the manifest nor its list of files
  size_t beside_manifest = 0;    ///< the rest of an order that has either
  size_t peers_of_rank_zero = 0;
};

class TrafficTest : public HostsTest {
 protected:
  Traffic traffic_of(int ranks) {
    Traffic traffic;
    std::set<int> peers;
    std::mutex mutex;
    const auto raise = [&](size_t& most, size_t now) {
      const std::scoped_lock lock(mutex);
      most = std::max(most, now);
    };
    const auto note_peers = [&](std::span<const Group::Transfer> receives) {
      const std::scoped_lock lock(mutex);
      for (const Group::Transfer& one : receives) peers.insert(one.peer);
    };
    const auto note_broadcast = [&](std::span<const std::byte> bytes) {
      const std::string text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
      Json order = Json::from_cbor(text, true, false);
      if (order.is_object()) {
        order.erase("manifest");
        order.erase("files");
        raise(traffic.beside_manifest, to_cbor(order).size());
      } else if (!text.starts_with('{')) {  // which is an index
        raise(traffic.longest_broadcast, text.size());
      }
    };
    hooks_of_ = [&](int rank) {
      if (rank > 0) return WatchedGroup::Hooks();
      return WatchedGroup::Hooks{
          .after_receiving = note_peers,
          .after_sum = [&](std::span<const std::byte> bytes) { raise(traffic.longest_sum, bytes.size()); },
          .after_broadcast = note_broadcast};
    };

    config_.dir = folder_ / fmt::format("run{:02}", ranks);
    Hosts hosts;
    for (int rank = 0; rank < ranks; ++rank) hosts.push_back(fmt::format("host{:02}", rank / 2));
    train_to(hosts, 6);
    std::ranges::reverse(hosts);
    hosts[2] = hosts[3] = "new";
    EXPECT_EQ(resumed(hosts), "fast/step-6");
    traffic.peers_of_rank_zero = peers.size();
    return traffic;
  }
};

TEST_F(TrafficTest, NoSumOrOrderGrowsWithTheRanksAndRankZeroHearsFromFewOfThem) {
  const Traffic few = traffic_of(8);
  const Traffic many = traffic_of(48);
  EXPECT_EQ(many.longest_sum, few.longest_sum);
  // Numbers above 23 take a second byte, and a host may have had a few more of the files.
  EXPECT_LE(many.longest_broadcast, few.longest_broadcast + 16);
  EXPECT_LE(many.beside_manifest, few.beside_manifest + 100);
  EXPECT_LE(many.peers_of_rank_zero, 24);
}

/// From 64 ranks to 4,096, the number of hops doubles.
void expect_no_more_for_each_hop(const std::function<void(Group&)>& body) {
  EXPECT_LE(play_ranks(4096, body), play_ranks(64, body) * 9 / 4);
}

TEST(PlayedTraffic, FindingHostsAndReplicasCostsTheSameForEachHop) {
  expect_no_more_for_each_hop([](Group& group) {
    EXPECT_EQ(HostMap(group, std::to_string(group.rank() / 8)).count(), group.size() / 8);
    EXPECT_EQ(std::ssize(ranks_with(group, std::to_string(group.rank() % 4))), group.size() / 4);
    EXPECT_EQ(ranks_with(group, std::to_string(group.rank())).size(), 1);
  });
}

TEST(PlayedTraffic, SoDoesCountingCopies) {
  expect_no_more_for_each_hop([](Group& group) {
    // Each host has the files of its eight ranks and those of the next host's.
    const uint32_t first = group.rank() / 8 * 8;
    std::vector<uint32_t> ranks(8);
    std::iota(ranks.begin(), ranks.end(), first);
    std::vector<size_t> files;
    for (size_t i = 0; group.rank() % 8 == 0 && i < 16; ++i) files.push_back((first + i) % group.size());
    Reply reply = count_copies({group, static_cast<size_t>(group.size()), group.rank() / 8, ranks, files}, 2);
    reply.parts = {{"fast", "step-1", "commit"}};
    reply = merge_replies(group, reply, 0);
    EXPECT_EQ(reply.copies, group.leads() ? 2 * group.size() : 0);
  });
}

}  // namespace
}  // namespace cairn::test
