// Tensors that are cut as torch.chunk cuts them, which is what PyTorch's DTensor does.
#pragma once

#include <functional>
#include <span>

#include "cairn/slice.hpp"

namespace cairn {

/// Cuts a dimension into `parts` chunks. Each is as long as the size divided by `parts`, rounded up, so the last ones
/// may be short or empty. A rank has the chunk number `rank / stride % parts`.
///
/// In a list of cuts, each applies to what those before it have left. The pieces that result are numbered in
/// row-major order of their chunk numbers.
struct ChunkCut {
  int dimension = 0;
  int parts = 1;
  int stride = 1;

  auto operator<=>(const ChunkCut&) const = default;
};

/// Whether the cuts name dimensions of the shape, and make no more pieces than there can be ranks. The other functions
/// take this for granted.
bool cuts_fit(std::span<const ChunkCut> cuts, const Shape& shape);

int piece_count(std::span<const ChunkCut> cuts);
int piece_of_rank(std::span<const ChunkCut> cuts, int rank);
Slice box_of_piece(std::span<const ChunkCut> cuts, const Shape& shape, int piece);
/// Visits, in order, the pieces that share elements with the box of `wanted`.
void for_each_piece(std::span<const ChunkCut> cuts, const Shape& shape, const Slice& wanted,
                    const std::function<void(int piece)>& visit);

}  // namespace cairn
