// Finding the ranks that have something alike, without a table that has an entry for every rank. Sets of ranks travel
// as evenly spaced runs, of which a regular layout has few. All of these are collective.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "group/group.h"

namespace cairn {

/// For each of this rank's keys, the ranks that have it, in rising order. The keys must be digests, since each is sent
/// to the rank that its value picks.
std::map<uint64_t, std::vector<uint32_t>> ranks_with_keys(Group& group, const std::set<uint64_t>& keys);
/// The ranks that have the same text as this one, in rising order.
std::vector<uint32_t> ranks_with(Group& group, std::string_view text);

bool same_everywhere(Group& group, std::string_view text);
/// Whether no lower rank has the same text.
bool first_with(Group& group, std::string_view text);

/// Ranks that have the same text.
struct SharedText {
  std::vector<uint32_t> ranks;
  std::string text;
};

/// The texts of all ranks that have one, on every rank, in the order of their first ranks. Only that rank sends a text,
/// so this is for texts that most ranks have alike.
std::vector<SharedText> distinct_texts(Group& group, const std::optional<std::string>& mine);

}  // namespace cairn
