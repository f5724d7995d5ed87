#include "state/chunks.h"

#include <algorithm>

#include "cairn/limits.hpp"

namespace cairn {
namespace {

int64_t chunk_length(const Slice& box, const ChunkCut& cut) {
  return (box.extent[cut.dimension] + cut.parts - 1) / cut.parts;
}

Slice chunk_of(Slice box, const ChunkCut& cut, int64_t number) {
  const int64_t length = chunk_length(box, cut);
  const int64_t size = box.extent[cut.dimension];
  const int64_t start = std::min(size, number * length);
  box.offset[cut.dimension] += start;
  box.extent[cut.dimension] = std::min(length, size - start);
  box.end = element_count(box.extent);
  return box;
}

void visit_pieces_within(const Slice& box, std::span<const ChunkCut> cuts, const Slice& wanted, int piece,
                         const std::function<void(int)>& visit) {
  if (cuts.empty()) return visit(piece);
  const ChunkCut& cut = cuts.front();
  const int64_t start = wanted.offset[cut.dimension] - box.offset[cut.dimension];
  const int64_t begin = std::max<int64_t>(start, 0);
  const int64_t end = std::min(start + wanted.extent[cut.dimension], box.extent[cut.dimension]);
  if (begin >= end) return;
  const int64_t length = chunk_length(box, cut);
  for (int64_t number = begin / length; number * length < end; ++number) {
    visit_pieces_within(chunk_of(box, cut, number), cuts.subspan(1), wanted,
                        (piece * cut.parts) + static_cast<int>(number), visit);
  }
}

}  // namespace

bool cuts_fit(std::span<const ChunkCut> cuts, const Shape& shape) {
  // Small enough that the arithmetic cannot overflow. Only a tensor with no elements could be longer.
  constexpr int64_t kLongest = int64_t{1} << 61;
  uint64_t pieces = 1;
  for (const auto& [dimension, parts, stride] : cuts) {
    if (dimension < 0 || dimension >= std::ssize(shape) || parts < 2 || stride < 1) return false;
    pieces *= static_cast<uint64_t>(parts);
    if (pieces > kMaxEntries || shape[dimension] > kLongest) return false;
  }
  return true;
}

int piece_count(std::span<const ChunkCut> cuts) {
  int count = 1;
  for (const ChunkCut& cut : cuts) count *= cut.parts;
  return count;
}

int piece_of_rank(std::span<const ChunkCut> cuts, int rank) {
  int piece = 0;
  for (const ChunkCut& cut : cuts) piece = (piece * cut.parts) + (rank / cut.stride % cut.parts);
  return piece;
}

Slice box_of_piece(std::span<const ChunkCut> cuts, const Shape& shape, int piece) {
  Slice box = Slice::whole(shape);
  int pieces_in_a_chunk = piece_count(cuts);
  for (const ChunkCut& cut : cuts) {
    pieces_in_a_chunk /= cut.parts;
    box = chunk_of(std::move(box), cut, piece / pieces_in_a_chunk % cut.parts);
  }
  return box;
}

void for_each_piece(std::span<const ChunkCut> cuts, const Shape& shape, const Slice& wanted,
                    const std::function<void(int)>& visit) {
  visit_pieces_within(Slice::whole(shape), cuts, wanted, 0, visit);
}

}  // namespace cairn
