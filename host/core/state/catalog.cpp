#include "state/catalog.h"

#include <algorithm>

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

std::optional<size_t> Catalog::find(std::string_view model, std::string_view key) const {
  const auto name_of = [&](const Entry& entry) {
    return std::pair<std::string_view, std::string_view>(entry.model, derived_[&entry - entries_.data()].key);
  };
  const auto found = std::ranges::lower_bound(entries_, std::pair(model, key), {}, name_of);
  if (found == entries_.end() || name_of(*found) != std::pair(model, key)) return std::nullopt;
  return found - entries_.begin();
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
    const Mesh::Coordinates at = mesh_.coordinates(rank);
    return Part{rule.slice_of(entry.shape, mesh_, rank),
                grid.at(rule.split ? at.tensor : 0).at(rule.flat ? at.sharding : 0)};
  }
  return std::nullopt;
}

void Catalog::for_each_part(size_t tensor, const Slice& wanted, const std::function<void(const Part&)>& visit) const {
  const Entry& entry = entries_[tensor];
  for (size_t i = 0; i < entry.holdings.size(); ++i) {
    const Rule& rule = entry.holdings[i].rule;
    for (const auto& [column, cells] : grids_[derived_[tensor].grids[i]].columns) {
      const Slice box = rule.box(entry.shape, mesh_, column);
      int64_t first = INT64_MAX;
      int64_t last = -1;
      for_each_shared_run(box, wanted, [&](const Run& run) {
        first = std::min(first, run.first);
        last = run.first + run.count - 1;
      });
      if (last < 0) continue;
      const auto shard_at = [&](int64_t element) {
        const int64_t shard = rule.flat ? (element + rule.flat->offset) / rule.shard_size(box, mesh_) : 0;
        return static_cast<int>(std::min<int64_t>(shard, mesh_.sharding));
      };
      const auto end = cells.upper_bound(shard_at(last));
      for (auto cell = cells.lower_bound(shard_at(first)); cell != end; ++cell) {
        visit({rule.shard(box, mesh_, cell->first), cell->second});
      }
    }
  }
}

std::optional<size_t> position_in(const RankList& ranks, int rank) {
  const auto found = std::ranges::lower_bound(ranks, static_cast<uint32_t>(rank));
  if (found == ranks.end() || *found != static_cast<uint32_t>(rank)) return std::nullopt;
  return found - ranks.begin();
}

}  // namespace cairn
