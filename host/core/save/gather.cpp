#include "save/gather.h"

#include <algorithm>
#include <cstring>

namespace cairn {
namespace {

/// Goes through a route a round at a time. Both ends cut it at the same places.
class Courier {
 public:
  explicit Courier(const Plan::Route& route) : route_(&route) {}

  /// Takes the next moves that fit in `room` bytes, and sizes the buffer for them.
  void next_round(uint64_t room) {
    round_.clear();
    uint64_t used = 0;
    while (next_ < route_->moves.size()) {
      Plan::Move move = route_->moves[next_];
      const uint64_t size = element_size(move.dtype);
      const int64_t left = move.count - taken_;
      move.from += taken_;
      move.to += taken_;
      move.count = std::min(left, static_cast<int64_t>((room - used) / size));
      if (move.count == 0) break;
      round_.emplace_back(move, used);
      used += move.count * size;
      taken_ = move.count == left ? 0 : taken_ + move.count;
      if (taken_ == 0) ++next_;
    }
    buffer_.resize(used);
  }

  template <typename Visit>
  void for_each_move(const Visit& visit) {
    for (const auto& [move, offset] : round_) visit(move, buffer_.data() + offset);
  }

  Group::Transfer transfer() { return {route_->peer, buffer_}; }

 private:
  const Plan::Route* route_;
  size_t next_ = 0;
  int64_t taken_ = 0;
  std::vector<std::pair<Plan::Move, uint64_t>> round_;
  std::vector<std::byte> buffer_;
};

std::vector<Group::Transfer> next_round(std::vector<Courier>& couriers, uint64_t room) {
  std::vector<Group::Transfer> transfers;
  for (Courier& courier : couriers) {
    courier.next_round(room);
    if (!courier.transfer().bytes.empty()) transfers.push_back(courier.transfer());
  }
  return transfers;
}

}  // namespace

void gather_items(Group& group, const Plan& plan, const std::function<void(const Plan::Move&, std::byte*)>& pack,
                  const std::function<std::byte*(const Plan::Move&)>& destination) {
  const uint64_t room = std::clamp<uint64_t>((uint64_t{32} << 20) / group.size(), 16 << 10, 4 << 20);
  std::vector<Courier> outgoing(plan.sends.begin(), plan.sends.end());
  std::vector<Courier> incoming(plan.receives.begin(), plan.receives.end());
  while (true) {
    const std::vector<Group::Transfer> sends = next_round(outgoing, room);
    const std::vector<Group::Transfer> receives = next_round(incoming, room);
    if (sends.empty() && receives.empty()) return;
    for (Courier& courier : outgoing) courier.for_each_move(pack);
    group.exchange(sends, receives);
    for (Courier& courier : incoming) {
      courier.for_each_move([&](const Plan::Move& move, const std::byte* bytes) {
        std::memcpy(destination(move), bytes, move.count * element_size(move.dtype));
      });
    }
  }
}

}  // namespace cairn
