// Finding the ranks that are about to read the same bytes, and dividing those among them.
#pragma once

#include "group/group.h"
#include "load/lineup.h"
#include "load/match.h"

namespace cairn {

/// How replicas divide a load. Only tests change these, and all ranks need the same sizes.
struct RelaySettings {
  uint64_t least_bytes = uint64_t{8} << 20;   ///< fewer common bytes than this are not worth dividing
  uint64_t part_bytes = uint64_t{16} << 20;   ///< the most that a rank passes on to one team in one round
  uint64_t batch_bytes = uint64_t{64} << 20;  ///< about how much it asks of the plugin at a time
  size_t most_members = 16;                   ///< of a team
  bool shares_memory = true;
};

/// Ranks that have some reads in common. The reads are laid end to end, in about the order of the files. Each member
/// reads or is fed one contiguous share of that line, and passes it on to the others, a part in each round. A team that
/// is fed runs one round behind the team above it.
class Team {
 public:
  struct Read : Match::Read {
    Dtype dtype{};       ///< as stored
    uint64_t begin = 0;  ///< its place on the line

    uint64_t bytes() const { return slice.count() * element_size(dtype); }
  };
  /// Some bytes of the line. It never cuts an element.
  struct Stretch {
    uint64_t begin = 0;
    uint64_t end = 0;

    uint64_t size() const { return end - begin; }
  };
  /// What a read and a stretch have in common.
  struct Piece {
    const Read& read;
    uint64_t in_read;
    uint64_t in_stretch;
    uint64_t size;
  };

  Team(Lineup lineup, const std::vector<Match::Read>& reads, const Catalog& stored, uint64_t part_bytes);

  const Lineup& lineup() const { return lineup_; }
  const RankList& ranks() const { return lineup_.team; }
  /// This rank's index in ranks().
  size_t self() const { return lineup_.self; }
  const std::vector<Read>& reads() const { return reads_; }
  uint64_t part_size() const { return part_size_; }
  uint64_t rounds() const { return lineup_.depth + ((share_size_ + part_size_ - 1) / part_size_); }

  /// What a member passes on in `count` rounds from `first_round` on. It is empty before and after its share.
  Stretch parts(size_t member, uint64_t first_round, uint64_t count = 1) const;
  std::vector<Piece> pieces_in(const Stretch& stretch) const;

 private:
  Lineup lineup_;
  std::vector<Read> reads_;
  uint64_t size_ = 0;
  uint64_t share_size_ = 0;
  uint64_t part_size_ = 0;
};

/// One rank's reads, divided.
struct Division {
  std::vector<Team> teams;         ///< in an order that all ranks agree on
  std::vector<Match::Read> alone;  ///< the reads that belong to no team
  uint64_t rounds = 0;             ///< of the longest team on any rank
};

/// Its traffic grows with the tensors plus the ranks. It may miss a replica, which then only reads more. Collective.
Division divide_reads(Group& group, const Catalog& stored, const std::vector<LocalTensor>& targets,
                      const std::vector<Match::Read>& reads, const RelaySettings& settings);

}  // namespace cairn
