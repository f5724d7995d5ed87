#pragma once

#include <cstddef>
#include <cstdint>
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
std::vector<uint64_t> all_gather(Group& group, uint64_t mine);
/// The root's text, on every rank.
std::string broadcast(Group& group, std::string text, int root = 0);
/// Every rank's text on rank 0, and nothing on the others.
std::vector<std::string> gather(Group& group, std::string text);
/// Sends outgoing[r] to each other rank r, and gives what each sent.
std::vector<std::string> all_to_all(Group& group, std::vector<std::string> outgoing);

bool same_everywhere(Group& group, std::string_view text);
/// Whether no lower rank has the same text.
bool first_with(Group& group, std::string_view text);

/// Ranks that have the same text.
struct SharedText {
  std::vector<uint32_t> ranks;
  std::string text;
};

/// Every rank's text, on every rank. Only the first rank with each text sends it, so this is for texts that most ranks
/// have alike.
std::vector<SharedText> distinct_texts(Group& group, const std::string& mine);

/// Sorts ranks into those with equal digests, in the order of each set's first rank.
std::vector<std::vector<uint32_t>> ranks_by_digest(const std::vector<uint64_t>& digests);

}  // namespace cairn
