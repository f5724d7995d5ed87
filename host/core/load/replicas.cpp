#include "load/replicas.h"

#include <algorithm>
#include <map>

#include "base/checksum.h"
#include "base/pages.h"
#include "group/alike.h"

namespace cairn {
namespace {

/// Reads, shares and parts all start at multiples of this, which every element's size divides.
constexpr uint64_t kLineAlignment = 64;
/// A member takes in about this many whole parts in a round, however large its team is.
constexpr uint64_t kPartsPerRound = 2;
/// Each rank looks for replicas of only its largest bundles.
constexpr size_t kMostBundles = 8;

/// Reads of one rank that are likely to have the same replicas. Ranks compare whole bundles, by their digests.
struct Bundle {
  std::vector<Match::Read> reads;
  uint64_t bytes = 0;
  uint64_t digest = 0;
};

template <typename... Numbers>
uint64_t mix_in(uint64_t digest, Numbers... numbers) {
  const std::array words{static_cast<uint64_t>(numbers)...};
  return checksum(words.data(), sizeof words, digest);
}

/// For each stored tensor, a number that stands for the set of ranks that read from it. Collective.
std::vector<uint64_t> readers_by_tensor(Group& group, const Catalog& stored, const std::vector<Match::Read>& reads) {
  std::vector<uint64_t> readers(stored.size());
  const uint64_t mine = mix_in(0, group.rank());
  for (const Match::Read& read : reads) readers[read.stored] = mine;
  group.sum(readers);
  return readers;
}

/// Reads have the same replicas if the same ranks read their tensors, and cut them along the same axes of the mesh.
uint64_t bundle_key(const Rule& rule, bool is_whole, uint64_t readers) {
  // Where flat shards begin and end decides who reads a tensor, but not who has the same shard.
  if (rule.flat) return mix_in(0, rule.split.has_value(), rule.slice.has_value());
  if (is_whole) return readers;
  uint64_t key = mix_in(readers, rule.split.has_value(), rule.slice.has_value(), rule.per_rank);
  for (const ChunkCut& cut : rule.chunks) key = mix_in(key, cut.parts, cut.stride);
  return key;
}

/// Only the plugin knows where a tensor lies. This is the order of the shipped ones, so that two shares seldom need the
/// same block. With another order, a load reads a few blocks more.
void sort_as_in_files(std::vector<Match::Read>& reads, const Catalog& stored) {
  std::ranges::stable_sort(reads, {}, [&](const Match::Read& read) {
    const TensorInfo& info = stored[read.stored];
    return std::tuple(std::string_view(info.model), is_model_state(info.role), info.role == Role::other, info.frozen,
                      -info.dtype.bits, info.shape.empty(), read.stored);
  });
}

/// Largest first.
std::vector<Bundle> bundle_reads(const Catalog& stored, const std::vector<LocalTensor>& targets,
                                 std::vector<Match::Read> reads, const std::vector<uint64_t>& readers) {
  sort_as_in_files(reads, stored);
  std::map<uint64_t, Bundle> by_key;
  for (Match::Read& read : reads) {
    const TensorInfo& info = stored[read.stored];
    const Slice& slice = read.slice;
    const bool is_whole = slice.count() == element_count(info.shape);
    const uint64_t key = bundle_key(targets[read.local].rule, is_whole, readers[read.stored]);
    Bundle& bundle = by_key[key];
    bundle.bytes += slice.count() * element_size(info.dtype);
    bundle.digest = mix_in(bundle.digest, key, read.stored, info.dtype.code, info.dtype.bits, slice.begin, slice.end);
    for (size_t d = 0; d < slice.extent.size(); ++d) {
      bundle.digest = mix_in(bundle.digest, slice.offset[d], slice.extent[d]);
    }
    bundle.reads.push_back(std::move(read));
  }
  std::vector<Bundle> bundles;
  bundles.reserve(by_key.size());
  for (auto& [key, bundle] : by_key) bundles.push_back(std::move(bundle));
  std::ranges::stable_sort(bundles, std::greater(), &Bundle::bytes);
  return bundles;
}

/// The ranks that offer the bundles that this one does, by their digests. Collective.
std::map<uint64_t, RankList> replicas_by_digest(Group& group, const std::vector<Bundle>& bundles,
                                                uint64_t least_bytes) {
  std::set<uint64_t> digests;
  for (size_t i = 0; i < std::min(kMostBundles, bundles.size()) && bundles[i].bytes >= least_bytes; ++i) {
    digests.insert(bundles[i].digest);
  }
  return ranks_with_keys(group, digests);
}

}  // namespace

Team::Team(Lineup lineup, const std::vector<Match::Read>& reads, const Catalog& stored, uint64_t part_bytes)
    : lineup_(std::move(lineup)) {
  reads_.reserve(reads.size());
  for (const Match::Read& read : reads) {
    reads_.push_back({read, stored[read.stored].dtype, size_});
    size_ += round_up(reads_.back().bytes(), kLineAlignment);
  }
  const size_t shares = lineup_.shares;
  share_size_ = round_up((size_ + shares - 1) / shares, kLineAlignment);
  part_size_ = round_up(std::min({share_size_, part_bytes, part_bytes * kPartsPerRound / shares}), kLineAlignment);
}

Team::Stretch Team::parts(size_t member, uint64_t first_round, uint64_t count) const {
  const auto start_of = [&](uint64_t round) {
    const uint64_t parts_before = round - std::min(round, lineup_.depth);
    return std::min(size_, (member * share_size_) + std::min(share_size_, parts_before * part_size_));
  };
  return {start_of(first_round), start_of(first_round + count)};
}

std::vector<Team::Piece> Team::pieces_in(const Stretch& stretch) const {
  std::vector<Piece> pieces;
  if (stretch.size() == 0) return pieces;
  auto read = std::prev(std::ranges::upper_bound(reads_, stretch.begin, {}, &Read::begin));
  for (; read != reads_.end() && read->begin < stretch.end; ++read) {
    const uint64_t begin = std::max(stretch.begin, read->begin);
    const uint64_t end = std::min(stretch.end, read->begin + read->bytes());
    pieces.push_back({*read, begin - read->begin, begin - stretch.begin, end - begin});
  }
  return pieces;
}

Division divide_reads(Group& group, const Catalog& stored, const std::vector<LocalTensor>& targets,
                      const std::vector<Match::Read>& reads, const RelaySettings& settings) {
  if (group.size() == 1 || stored.bytes() < settings.least_bytes) return {.alone = reads};
  Division division;
  std::vector<Match::Read> with_bytes;
  for (const Match::Read& read : reads) (read.slice.count() > 0 ? with_bytes : division.alone).push_back(read);
  const std::vector<uint64_t> readers = readers_by_tensor(group, stored, with_bytes);
  std::vector<Bundle> bundles = bundle_reads(stored, targets, std::move(with_bytes), readers);
  std::map<uint64_t, RankList> replicas = replicas_by_digest(group, bundles, settings.least_bytes);

  std::ranges::sort(bundles, {}, &Bundle::digest);
  uint64_t rounds = 0;
  for (const Bundle& bundle : bundles) {
    const RankList& ranks = replicas[bundle.digest];
    const std::optional<size_t> position = position_in(ranks, group.rank());
    if (position && ranks.size() > 1) {
      division.teams.emplace_back(line_up(ranks, *position, settings.most_members), bundle.reads, stored,
                                  settings.part_bytes);
      rounds = std::max(rounds, division.teams.back().rounds());
    } else {
      division.alone.insert(division.alone.end(), bundle.reads.begin(), bundle.reads.end());
    }
  }
  sort_as_in_files(division.alone, stored);
  division.rounds = largest_of_ranks(group, rounds);
  return division;
}

}  // namespace cairn
