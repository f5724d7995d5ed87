#include "save/moves.h"

#include <algorithm>

namespace cairn {

Plan::Move MovePart::of(std::span<const Plan::Move> moves) const {
  Plan::Move part = moves[move];
  part.from += skip;
  part.to += skip;
  part.count = count;
  return part;
}

std::vector<MovePart> parts_within(std::span<const Plan::Move> moves, std::span<const ItemRange> ranges) {
  std::vector<MovePart> parts;
  for (size_t range = 0; range < ranges.size(); ++range) {
    const auto& [item, begin, end] = ranges[range];
    auto move = std::ranges::upper_bound(moves, std::pair(item, begin), {},
                                         [](const Plan::Move& one) { return std::pair(one.item, one.to + one.count); });
    for (; begin < end && move != moves.end() && move->item == item && move->to < end; ++move) {
      const int64_t first = std::max(begin, move->to);
      parts.push_back({static_cast<size_t>(move - moves.begin()), first - move->to,
                       std::min(end, move->to + move->count) - first, range});
    }
  }
  return parts;
}

std::vector<Plan::Move> moves_within(std::span<const Plan::Move> moves, std::span<const ItemRange> ranges) {
  std::vector<Plan::Move> within;
  for (const MovePart& part : parts_within(moves, ranges)) within.push_back(part.of(moves));
  return within;
}

}  // namespace cairn
