// The part of a file that one archive takes.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include "cairn/plugin/files.hpp"

namespace cairn::plugin::torch_files {

/// Where an archive lies. One of DCP's files holds many.
struct Stretch {
  std::string file;
  uint64_t offset = 0;
  uint64_t size = 0;
};

/// Serves the many small reads of a ZIP library from a few larger ones.
class CachedStretch {
 public:
  CachedStretch(const Source& source, Stretch stretch) : source_(source), stretch_(std::move(stretch)) {
    // libzip looks for the directory in as many bytes as the longest comment could take.
    constexpr uint64_t kTailSize = 66 << 10;
    const uint64_t tail = stretch_.size - std::min(stretch_.size, kTailSize);
    const std::array ends{prepare(pieces_[0], 0, std::min(tail, kPieceSize)),
                          prepare(pieces_[1], tail, stretch_.size - tail)};
    source_.read(stretch_.file, ends);
  }

  const Source& source() const { return source_; }
  const Stretch& stretch() const { return stretch_; }

  /// The range lies within the stretch.
  void read(uint64_t offset, uint64_t count, char* destination) {
    for (const Piece& piece : pieces_) {
      if (offset < piece.offset || offset + count > piece.offset + piece.bytes.size()) continue;
      piece.bytes.copy(destination, count, offset - piece.offset);
      return;
    }
    if (count >= kPieceSize) return source_.read(stretch_.file, {{{stretch_.offset + offset, count, destination}}});
    Piece latest;
    source_.read(stretch_.file, {{prepare(latest, offset, std::min(kPieceSize, stretch_.size - offset))}});
    latest.bytes.copy(destination, count);
    pieces_[0] = std::move(latest);
  }

 private:
  static constexpr uint64_t kPieceSize = 16 << 10;

  struct Piece {
    uint64_t offset = 0;
    std::string bytes;
  };

  Range prepare(Piece& piece, uint64_t offset, uint64_t count) const {
    piece = {offset, std::string(count, '\0')};
    return {stretch_.offset + offset, count, piece.bytes.data()};
  }

  Source source_;
  Stretch stretch_;
  std::array<Piece, 2> pieces_;  ///< the latest, and the tail
};

}  // namespace cairn::plugin::torch_files
