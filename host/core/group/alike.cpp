#include "group/alike.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/cbor.h"
#include "base/checksum.h"
#include "group/letters.h"

namespace cairn {
namespace {

/// Each has its first rank, how many there are, and the distance between two.
using RankRuns = std::vector<std::array<uint32_t, 3>>;
using RunsByKey = std::map<uint64_t, RankRuns>;

RankRuns runs_of(const std::vector<uint32_t>& ranks) {
  RankRuns runs;
  for (const uint32_t rank : ranks) {
    if (!runs.empty()) {
      auto& [first, count, stride] = runs.back();
      if (count == 1) stride = rank - first;
      if (rank == first + (count * stride)) {
        ++count;
        continue;
      }
    }
    runs.push_back({rank, 1, 0});
  }
  return runs;
}

std::vector<uint32_t> ranks_in(const RankRuns& runs) {
  std::vector<uint32_t> ranks;
  for (const auto& [first, count, stride] : runs) {
    for (uint32_t i = 0; i < count; ++i) ranks.push_back(first + (i * stride));
  }
  return ranks;
}

RankRuns union_of(const RankRuns& some, const RankRuns& others) {
  std::vector<uint32_t> all;
  std::ranges::merge(ranks_in(some), ranks_in(others), std::back_inserter(all));
  return runs_of(all);
}

RunsByKey pass_runs(Group& group, const RunsByKey& runs, int distance) {
  uint64_t no_flags = 0;
  return from_cbor(pass_mail(group, to_cbor(runs), no_flags, distance));
}

}  // namespace

/// Keys travel as letters do, and two that meet on the way go on as one. The answers come back along the same way.
std::map<uint64_t, std::vector<uint32_t>> ranks_with_keys(Group& group, const std::set<uint64_t>& keys) {
  RunsByKey held;
  for (const uint64_t key : keys) held[key] = runs_of({static_cast<uint32_t>(group.rank())});

  std::vector<RunsByKey> arrived;  // at each hop
  for (int hop = 1; hop < group.size(); hop *= 2) {
    RunsByKey leaving;
    for (const auto& [key, runs] : held) {
      if (takes_hop(group, static_cast<int>(key % group.size()), hop)) leaving[key] = runs;
    }
    std::erase_if(held, [&](const auto& entry) { return leaving.contains(entry.first); });
    for (const auto& [key, runs] : arrived.emplace_back(pass_runs(group, leaving, hop))) {
      held[key] = union_of(held[key], runs);
    }
  }
  for (; !arrived.empty(); arrived.pop_back()) {
    for (auto& [key, runs] : arrived.back()) runs = held.at(key);
    held.merge(pass_runs(group, arrived.back(), -(1 << (arrived.size() - 1))));
  }

  std::map<uint64_t, std::vector<uint32_t>> ranks;
  for (const uint64_t key : keys) ranks[key] = ranks_in(held.at(key));
  return ranks;
}

std::vector<uint32_t> ranks_with(Group& group, std::string_view text) {
  return std::move(ranks_with_keys(group, {checksum(text)}).begin()->second);
}

bool same_everywhere(Group& group, std::string_view text) {
  const uint64_t mine = checksum(text);
  uint64_t leaders = mine;
  group.broadcast(std::as_writable_bytes(std::span(&leaders, 1)), 0);
  return !any_rank(group, mine != leaders);
}

bool first_with(Group& group, std::string_view text) {
  return std::cmp_equal(ranks_with(group, text).front(), group.rank());
}

std::vector<SharedText> distinct_texts(Group& group, const std::optional<std::string>& mine) {
  std::string own_entry;
  for (const auto& [key, ranks] : ranks_with_keys(group, mine ? std::set{checksum(*mine)} : std::set<uint64_t>())) {
    if (std::cmp_equal(ranks.front(), group.rank())) own_entry = to_cbor(Json::array({runs_of(ranks), mine.value()}));
  }
  std::vector<std::string> entries = gather(group, own_entry);
  std::erase(entries, "");

  std::vector<SharedText> texts;
  for (const Json& encoded : from_cbor(broadcast(group, to_cbor(entries)))) {
    const Json entry = from_cbor(encoded);
    texts.push_back({ranks_in(entry.at(0)), entry.at(1)});
  }
  return texts;
}

}  // namespace cairn
