#include "save/gather.h"

#include <algorithm>
#include <cstring>

#include "state/cast.h"

namespace cairn {
namespace {

/// Goes through the wanted parts of a route, one round of messages at a time. The sender and the receiver each have
/// one, and both split the parts at the same places.
class RouteCursor {
 public:
  RouteCursor(const Plan::Route& route, std::vector<MovePart> parts)
      : route_(&route), parts_(std::move(parts)), count_(parts_.size()) {}

  // The receiving end tells the sending one how many parts it wants, and then which.

  Group::Transfer count() { return {route_->peer, std::as_writable_bytes(std::span(&count_, 1))}; }

  Group::Transfer parts() {
    parts_.resize(count_);
    return {route_->peer, std::as_writable_bytes(std::span(parts_))};
  }

  /// Takes the next parts that fit in `room` bytes, and gives the buffer for them.
  Group::Transfer next_round(uint64_t room) {
    round_.clear();
    uint64_t used = 0;
    while (next_ < parts_.size()) {
      MovePart& left = parts_[next_];
      const uint64_t size = element_size(route_->moves[left.move].dtype);
      MovePart taken = left;
      taken.count = std::min(left.count, static_cast<int64_t>((room - used) / size));
      if (taken.count == 0) break;
      round_.emplace_back(taken, used);
      used += taken.count * size;
      left.skip += taken.count;
      left.count -= taken.count;
      if (left.count == 0) ++next_;
    }
    buffer_.resize(used);
    return {route_->peer, buffer_};
  }

  template <typename Visit>
  void for_each_move(const Visit& visit) {
    for (const auto& [part, offset] : round_) visit(part.range, part.of(route_->moves), buffer_.data() + offset);
  }

 private:
  const Plan::Route* route_;
  std::vector<MovePart> parts_;
  uint64_t count_;
  size_t next_ = 0;
  std::vector<std::pair<MovePart, uint64_t>> round_;
  std::vector<std::byte> buffer_;
};

template <typename Make>
std::vector<Group::Transfer> transfers_of(std::vector<RouteCursor>& cursors, const Make& make) {
  std::vector<Group::Transfer> transfers;
  for (RouteCursor& cursor : cursors) {
    if (const Group::Transfer transfer = std::invoke(make, cursor); !transfer.bytes.empty())
      transfers.push_back(transfer);
  }
  return transfers;
}

}  // namespace

void gather_items(Group& group, const Plan& plan, std::span<const ItemRange> wanted, const Pack& pack,
                  const FindDestination& destination) {
  if (plan.sends.empty() && plan.receives.empty()) return;
  std::vector<RouteCursor> outgoing;
  std::vector<RouteCursor> incoming;
  outgoing.reserve(plan.sends.size());
  incoming.reserve(plan.receives.size());
  for (const Plan::Route& route : plan.sends) outgoing.emplace_back(route, std::vector<MovePart>());
  for (const Plan::Route& route : plan.receives) incoming.emplace_back(route, parts_within(route.moves, wanted));
  group.exchange(transfers_of(incoming, &RouteCursor::count), transfers_of(outgoing, &RouteCursor::count));
  group.exchange(transfers_of(incoming, &RouteCursor::parts), transfers_of(outgoing, &RouteCursor::parts));

  const uint64_t room = std::clamp<uint64_t>((uint64_t{32} << 20) / group.size(), 16 << 10, 4 << 20);
  const auto next_round = [&](RouteCursor& cursor) { return cursor.next_round(room); };
  while (true) {
    const std::vector<Group::Transfer> sends = transfers_of(outgoing, next_round);
    const std::vector<Group::Transfer> receives = transfers_of(incoming, next_round);
    if (sends.empty() && receives.empty()) return;
    for (RouteCursor& cursor : outgoing)
      cursor.for_each_move([&](size_t /*range*/, const Plan::Move& move, std::byte* bytes) { pack(move, bytes); });
    group.exchange(sends, receives);
    for (RouteCursor& cursor : incoming) {
      cursor.for_each_move([&](size_t range, const Plan::Move& move, const std::byte* bytes) {
        std::memcpy(destination(range, move), bytes, move.count * element_size(move.dtype));
      });
    }
  }
}

}  // namespace cairn
