#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace cairn {

/// The ranks of a run. Every rank makes the same calls in the same order, one at a time. A call throws
/// if another rank is gone, or does not answer within the timeout.
class Group {
 public:
  struct Transfer {
    int peer;
    std::span<std::byte> bytes;
  };

  virtual ~Group() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// Adds up each word over the ranks, modulo 2^64.
  virtual void sum(std::span<uint64_t> words) = 0;
  virtual void broadcast(std::span<std::byte> bytes, int root) = 0;
  /// Involves only the peers named, each at most once in either list. No transfer is empty.
  virtual void exchange(std::span<const Transfer> sends, std::span<const Transfer> receives) = 0;

  bool leads() const { return rank() == 0; }
};

/// One process by itself.
class Alone final : public Group {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }
  void sum(std::span<uint64_t> /*words*/) override {}
  void broadcast(std::span<std::byte> /*bytes*/, int /*root*/) override {}
  void exchange(std::span<const Transfer> /*sends*/, std::span<const Transfer> /*receives*/) override {}
};

/// Whether any rank passes true.
bool any_rank(Group& group, bool mine);
uint64_t largest_of_ranks(Group& group, uint64_t mine);
/// Its traffic grows with the number of ranks, so it is only for describing a failure.
std::vector<uint64_t> all_gather(Group& group, uint64_t mine);
/// The root's text, on every rank.
std::string broadcast(Group& group, std::string text, int root = 0);

/// Adds to the text of some ranks that of the ranks which follow them. Neither is empty.
using MergeTexts = std::function<void(std::string& lower, const std::string& higher)>;
/// Merges the ranks' texts along a tree, so that rank 0 hears from only log2(ranks) others. The others get nothing.
std::string merge_on_rank_zero(Group& group, std::string text, const MergeTexts& merge);
/// Every rank's text on rank 0, and nothing on the others. An empty one costs no traffic.
std::vector<std::string> gather(Group& group, const std::string& text);

}  // namespace cairn
