#include "save/gather.h"

#include <algorithm>
#include <cstring>

#include "state/cast.h"

namespace cairn {
namespace {

/// Goes through the wanted parts of a route a round at a time. Both ends cut it at the same places.
class Courier {
 public:
  Courier(const Plan::Route& route, std::vector<Cut> cuts)
      : route_(&route), cuts_(std::move(cuts)), count_(cuts_.size()) {}

  // The receiving end tells the sending one how many cuts it wants, and then which.

  Group::Transfer count() { return {route_->peer, std::as_writable_bytes(std::span(&count_, 1))}; }

  Group::Transfer cuts() {
    cuts_.resize(count_);
    return {route_->peer, std::as_writable_bytes(std::span(cuts_))};
  }

  /// Takes the next cuts that fit in `room` bytes, and gives the buffer for them.
  Group::Transfer next_round(uint64_t room) {
    round_.clear();
    uint64_t used = 0;
    while (next_ < cuts_.size()) {
      Cut& left = cuts_[next_];
      const uint64_t size = element_size(route_->moves[left.move].dtype);
      Cut taken = left;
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
    for (const auto& [cut, offset] : round_) visit(cut.range, cut.of(route_->moves), buffer_.data() + offset);
  }

 private:
  const Plan::Route* route_;
  std::vector<Cut> cuts_;
  uint64_t count_;
  size_t next_ = 0;
  std::vector<std::pair<Cut, uint64_t>> round_;
  std::vector<std::byte> buffer_;
};

template <typename Make>
std::vector<Group::Transfer> transfers_of(std::vector<Courier>& couriers, const Make& make) {
  std::vector<Group::Transfer> transfers;
  for (Courier& courier : couriers) {
    if (const Group::Transfer transfer = std::invoke(make, courier); !transfer.bytes.empty())
      transfers.push_back(transfer);
  }
  return transfers;
}

}  // namespace

void gather_items(Group& group, const Plan& plan, std::span<const ItemRange> wanted, const Pack& pack,
                  const Landing& landing) {
  if (plan.sends.empty() && plan.receives.empty()) return;
  std::vector<Courier> outgoing;
  std::vector<Courier> incoming;
  outgoing.reserve(plan.sends.size());
  incoming.reserve(plan.receives.size());
  for (const Plan::Route& route : plan.sends) outgoing.emplace_back(route, std::vector<Cut>());
  for (const Plan::Route& route : plan.receives) incoming.emplace_back(route, cuts_within(route.moves, wanted));
  group.exchange(transfers_of(incoming, &Courier::count), transfers_of(outgoing, &Courier::count));
  group.exchange(transfers_of(incoming, &Courier::cuts), transfers_of(outgoing, &Courier::cuts));

  const uint64_t room = std::clamp<uint64_t>((uint64_t{32} << 20) / group.size(), 16 << 10, 4 << 20);
  const auto next_round = [&](Courier& courier) { return courier.next_round(room); };
  while (true) {
    const std::vector<Group::Transfer> sends = transfers_of(outgoing, next_round);
    const std::vector<Group::Transfer> receives = transfers_of(incoming, next_round);
    if (sends.empty() && receives.empty()) return;
    for (Courier& courier : outgoing)
      courier.for_each_move([&](size_t /*range*/, const Plan::Move& move, std::byte* bytes) { pack(move, bytes); });
    group.exchange(sends, receives);
    for (Courier& courier : incoming) {
      courier.for_each_move([&](size_t range, const Plan::Move& move, const std::byte* bytes) {
        std::memcpy(landing(range, move), bytes, move.count * element_size(move.dtype));
      });
    }
  }
}

}  // namespace cairn
