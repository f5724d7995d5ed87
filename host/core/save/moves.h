// Finding the moves that fill part of an item.
#pragma once

#include <span>

#include "save/plan.h"

namespace cairn {

/// The elements [begin, end) of an item.
struct ItemRange {
  size_t item = 0;
  int64_t begin = 0;
  int64_t end = 0;
};

/// Part of a move, in terms that both ends of a route understand.
struct MovePart {
  size_t move = 0;  ///< an index into a list of moves
  int64_t skip = 0;
  int64_t count = 0;
  size_t range = 0;  ///< which of the ranges asked for it is in

  Plan::Move of(std::span<const Plan::Move> moves) const;
};

/// What `moves` put into the ranges. The moves are in the order of their items and places.
std::vector<MovePart> parts_within(std::span<const Plan::Move> moves, std::span<const ItemRange> ranges);
std::vector<Plan::Move> moves_within(std::span<const Plan::Move> moves, std::span<const ItemRange> ranges);

}  // namespace cairn
