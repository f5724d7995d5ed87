#pragma once

#include <cstring>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/pages.h"
#include "base/shared_memory.h"
#include "load/replicas.h"

namespace cairn {

/// Carries each round's parts between the members of a team. A member that can open another's outbox reads the part
/// there. The others are sent it over the group, with a checksum, since a network can damage it. The ranks that this
/// one feeds are always sent it.
///
/// In each round, call outgoing() and seal(), wait for all ranks, and call exchange(). incoming() then gives the parts
/// until the next exchange(), and fed_part() gives this rank's own for the next round. The outbox has two slots, so
/// that one is filled while the others read the other.
class Mailbox {
 public:
  Mailbox(const Team& team, bool shares_memory)
      : team_(team),
        slot_size_(kHeaderSize + team.part_size()),
        shared_outbox_(shares_memory ? SharedMemory::create(2 * slot_size_) : nullptr),
        others_outboxes_(team.ranks().size()),
        far_ranks_(team.lineup().fed) {
    if (!shared_outbox_) private_outbox_.reserve(2 * slot_size_);
    inbox_.reserve(team.ranks().size() * slot_size_);
  }

  /// Finds who can read whose outbox. Every member calls it.
  void connect(Group& group) {
    const size_t members = team_.ranks().size();
    const SharedMemory::Address mine = shared_outbox_ ? shared_outbox_->address() : SharedMemory::Address();
    const std::vector<SharedMemory::Address> addresses = swap_with_members(group, std::vector(members, mine));
    std::vector<uint8_t> is_open(members);
    for (size_t member = 0; member < members; ++member) {
      if (member == team_.self()) continue;
      others_outboxes_[member] = SharedMemory::open(addresses[member], 2 * slot_size_);
      is_open[member] = others_outboxes_[member] ? 1 : 0;
    }
    const std::vector<uint8_t> has_opened_mine = swap_with_members(group, std::move(is_open));
    for (size_t member = 0; member < members; ++member) {
      if (member != team_.self() && has_opened_mine[member] == 0) far_ranks_.push_back(rank_of(member));
    }
  }

  std::byte* outgoing(uint64_t round) const { return own_slot(round) + kHeaderSize; }

  void seal(uint64_t round) const {
    if (far_ranks_.empty()) return;
    const uint64_t sum = checksum_of(own_slot(round), team_.parts(team_.self(), round));
    std::memcpy(own_slot(round), &sum, sizeof sum);
  }

  /// Every member calls it.
  void exchange(Group& group, uint64_t round) const {
    std::vector<Group::Transfer> sends;
    std::vector<Group::Transfer> receives;
    for (size_t member = 0; member < team_.ranks().size(); ++member) {
      const uint64_t size = team_.parts(member, round).size();
      if (size == 0) continue;
      if (member == team_.self()) {
        for (const int rank : far_ranks_) sends.push_back({rank, {own_slot(round), kHeaderSize + size}});
      } else if (!others_outboxes_[member]) {
        receives.push_back({rank_of(member), {inbox_slot(member), kHeaderSize + size}});
      }
    }
    const uint64_t next_size = team_.parts(team_.self(), round + 1).size();
    if (const std::optional<int>& feeder = team_.lineup().feeder; feeder && next_size > 0) {
      receives.push_back({*feeder, {inbox_slot(team_.self()), kHeaderSize + next_size}});
    }
    if (!sends.empty() || !receives.empty()) group.exchange(sends, receives);
  }

  /// Another member's part, which must not be empty. Throws Kind::damaged if it has changed on the way.
  const std::byte* incoming(size_t member, uint64_t round) const {
    if (others_outboxes_[member]) return slot_in(others_outboxes_[member]->data(), round) + kHeaderSize;
    return checked_part(member, round, rank_of(member));
  }

  /// The same for this rank's own part, if it has a feeder.
  const std::byte* fed_part(uint64_t round) const {
    return checked_part(team_.self(), round, team_.lineup().feeder.value());
  }

 private:
  /// It holds the checksum, and keeps the part aligned to a cache line.
  static constexpr uint64_t kHeaderSize = 64;

  /// The part's place counts too, so that one part is never taken for another.
  static uint64_t checksum_of(const std::byte* slot, const Team::Stretch& part) {
    return checksum(slot + kHeaderSize, part.size(), part.begin);
  }

  const std::byte* checked_part(size_t member, uint64_t round, int sender) const {
    const std::byte* const slot = inbox_slot(member);
    const uint64_t sum = checksum_of(slot, team_.parts(member, round));
    if (std::memcmp(slot, &sum, sizeof sum) != 0) {
      fail(Kind::damaged, "bytes from rank {} were damaged on their way to rank {}", sender, rank_of(team_.self()));
    }
    return slot + kHeaderSize;
  }

  /// Sends each other member its value, and gives what each has sent.
  template <typename Plain>
  std::vector<Plain> swap_with_members(Group& group, std::vector<Plain> values) const {
    std::vector<Plain> answers(values.size());
    std::vector<Group::Transfer> sends;
    std::vector<Group::Transfer> receives;
    for (size_t member = 0; member < values.size(); ++member) {
      if (member == team_.self()) continue;
      sends.push_back({rank_of(member), std::as_writable_bytes(std::span(&values[member], 1))});
      receives.push_back({rank_of(member), std::as_writable_bytes(std::span(&answers[member], 1))});
    }
    group.exchange(sends, receives);
    return answers;
  }

  int rank_of(size_t member) const { return static_cast<int>(team_.ranks()[member]); }
  std::byte* slot_in(std::byte* outbox, uint64_t round) const { return outbox + ((round % 2) * slot_size_); }
  std::byte* own_slot(uint64_t round) const {
    return slot_in(shared_outbox_ ? shared_outbox_->data() : private_outbox_.data(), round);
  }
  std::byte* inbox_slot(size_t member) const { return inbox_.data() + (member * slot_size_); }

  const Team& team_;
  uint64_t slot_size_;
  std::unique_ptr<SharedMemory> shared_outbox_;
  Pages private_outbox_;                                        ///< if there is no shared one
  std::vector<std::unique_ptr<SharedMemory>> others_outboxes_;  ///< by member; null for one that is out of reach
  std::vector<int> far_ranks_;                                  ///< those that are sent this rank's parts
  Pages inbox_;                                                 ///< a slot for each member
};

}  // namespace cairn
