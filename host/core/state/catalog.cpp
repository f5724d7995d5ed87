#include "state/catalog.h"

#include <algorithm>

#include "base/checksum.h"

namespace cairn {
uint64_t Catalog::bytes() const {
  uint64_t total = 0;
  for (const Entry& entry : entries_) total += entry.bytes();
  return total;
}

std::vector<std::string> Catalog::models() const {
  std::vector<std::string> models;
  for (const Entry& entry : entries_) {
    if (models.empty() || models.back() != entry.model) models.push_back(entry.model);
  }
  return models;
}

bool Catalog::has_chunks() const {
  return std::ranges::any_of(entries_, [](const Entry& entry) {
    return std::ranges::any_of(entry.holdings, [](const Holding& holding) { return !holding.rule.chunks.empty(); });
  });
}

size_t Catalog::lower_bound(std::string_view model, std::string_view key) const {
  const auto name_of = [&](const Entry& entry) {
    return std::pair<std::string_view, std::string_view>(entry.model, derived_[&entry - entries_.data()].key);
  };
  return std::ranges::lower_bound(entries_, std::pair(model, key), {}, name_of) - entries_.begin();
}

size_t Catalog::slot_of(std::string_view model, std::string_view key) const {
  // The seed is random, so that no manifest can be built to make its names collide.
  static const uint64_t seed = checksum(unique_token());
  const size_t mask = by_name_.size() - 1;
  for (size_t slot = checksum(key.data(), key.size(), checksum(model.data(), model.size(), seed));; ++slot) {
    const uint32_t taken = by_name_[slot & mask];
    if (taken == 0 || (derived_[taken - 1].key == key && entries_[taken - 1].model == model)) return slot & mask;
  }
}

std::optional<size_t> Catalog::find(std::string_view model, std::string_view key) const {
  const uint32_t taken = size() > 0 ? by_name_[slot_of(model, key)] : 0;
  return taken != 0 ? std::optional<size_t>(taken - 1) : std::nullopt;
}

std::span<const Catalog::Entry> Catalog::starting_with(std::string_view model, std::string_view prefix) const {
  const size_t begin = lower_bound(model, prefix);
  size_t end = begin;
  while (end < size() && entries_[end].model == model && derived_[end].key.starts_with(prefix)) ++end;
  return std::span(entries_).subspan(begin, end - begin);
}

std::optional<Catalog::Part> Catalog::held(size_t tensor, int rank) const {
  const Entry& entry = entries_[tensor];
  for (size_t i = 0; i < entry.holdings.size(); ++i) {
    const auto& [rule, ranks] = entry.holdings[i];
    const auto position = position_in(rank_sets_[ranks], rank);
    if (!position) continue;
    const auto& grid = grids_[derived_[tensor].grids[i]].columns;
    const int row = static_cast<int>(*position);
    if (rule.stacked) return Part{row_of(entry.shape, row), grid.at(row).at(0)};
    return Part{rule.slice_of(entry.shape, mesh_, rank),
                grid.at(rule.column_of(mesh_, rank)).at(rule.flat ? mesh_.coordinates(rank).sharding : 0)};
  }
  return std::nullopt;
}

void Catalog::for_each_part(size_t tensor, const Slice& wanted, const std::function<void(const Part&)>& visit) const {
  const Entry& entry = entries_[tensor];
  for (size_t i = 0; i < entry.holdings.size(); ++i) {
    const Rule& rule = entry.holdings[i].rule;
    const auto& columns = grids_[derived_[tensor].grids[i]].columns;
    if (rule.chunks.empty()) {
      for (const Grid::Column& column : columns) for_each_part_of_column(entry, rule, column, wanted, visit);
      continue;
    }
    // There may be a piece for every rank, so only those nearby are looked at.
    for_each_piece(rule.chunks, entry.shape, wanted, [&](int piece) {
      if (const auto column = columns.find(piece); column != columns.end())
        for_each_part_of_column(entry, rule, *column, wanted, visit);
    });
  }
}

void Catalog::for_each_part_of_column(const Entry& entry, const Rule& rule, const Grid::Column& column,
                                      const Slice& wanted, const std::function<void(const Part&)>& visit) const {
  const auto& [number, cells] = column;
  const Slice box = rule.box(entry.shape, mesh_, number);
  int64_t first = INT64_MAX;
  int64_t last = -1;
  for_each_shared_run(box, wanted, [&](const Run& run) {
    first = std::min(first, run.first);
    last = run.first + run.count - 1;
  });
  if (last < 0) return;
  const auto shard_at = [&](int64_t element) {
    const int64_t shard = rule.flat ? (element + rule.flat->offset) / rule.shard_size(box, mesh_) : 0;
    return static_cast<int>(std::min<int64_t>(shard, mesh_.sharding));
  };
  const auto end = cells.upper_bound(shard_at(last));
  for (auto cell = cells.lower_bound(shard_at(first)); cell != end; ++cell) {
    visit({rule.shard(box, mesh_, cell->first), cell->second});
  }
}

std::optional<size_t> position_in(const RankList& ranks, int rank) {
  const auto found = std::ranges::lower_bound(ranks, static_cast<uint32_t>(rank));
  if (found == ranks.end() || *found != static_cast<uint32_t>(rank)) return std::nullopt;
  return found - ranks.begin();
}

}  // namespace cairn
