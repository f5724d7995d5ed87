#include "state/catalog.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"

namespace cairn {
namespace {

void check_entry(const Catalog::Entry& entry) {
  constexpr size_t kMostDimensions = 64;
  const auto refuse = [&](std::string_view why) { fail(Kind::usage, "the tensor {} {}", entry.title(), why); };
  const std::string key = entry.key();
  if (!is_plain_name(entry.model)) refuse("belongs to a model with a bad name: " + std::string(kPlainNameRule));
  if (entry.name.empty() || !is_utf8(key) || key.find('\0') != std::string::npos) {
    refuse("needs a name that is UTF-8 text");
  }
  if (dtype_name(entry.dtype).empty()) refuse("has a dtype that Cairn cannot store");
  if (entry.shape.size() > kMostDimensions || !checked_element_count(entry.shape)) refuse("has an impossible shape");
  for (const Catalog::Holding& holding : entry.holdings) {
    if (!holding.rule.fits(entry.shape)) refuse("has a placement that does not fit its shape");
  }
}

}  // namespace

Catalog::Catalog(const Mesh& mesh, const std::vector<RankList>& rank_sets, std::vector<Entry> entries) : mesh_(mesh) {
  // Only the sets in use are kept, and each is interned once however many tensors use it.
  std::vector<std::optional<RankSet>> renumbered(rank_sets.size());
  const auto renumber = [&](RankSet& set) {
    if (!renumbered.at(set)) renumbered[set] = intern(rank_sets[set]);
    set = *renumbered[set];
  };

  std::vector<std::tuple<std::string_view, std::string, size_t>> order;
  order.reserve(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) order.emplace_back(entries[i].model, entries[i].key(), i);
  std::ranges::sort(order);
  for (auto& [model, key, index] : order) {
    Entry& entry = entries[index];
    check_entry(entry);
    if (!entries_.empty() && entries_.back().model == entry.model && derived_.back().key == key) {
      fail(Kind::usage, "two tensors are named {}", entry.title());
    }
    for (Holding& holding : entry.holdings) renumber(holding.ranks);
    if (entry.rows) renumber(*entry.rows);
    entries_.push_back(std::move(entry));
    derived_.push_back({.key = std::move(key)});
  }
  for (size_t tensor = 0; tensor < size(); ++tensor) {
    derive_placement(tensor);
    resolve_tie(tensor);
    if (!entries_[tensor].tied() && !covered_by_rule(tensor)) check_coverage(tensor);
  }
}

Catalog::RankSet Catalog::intern(const RankList& ranks) {
  if (ranks.empty() || std::ranges::adjacent_find(ranks, std::greater_equal()) != ranks.end()) {
    fail(Kind::usage, "a tensor's holders must be distinct ranks, in order");
  }
  const auto [entry, is_new] = set_index_.try_emplace(ranks, rank_sets_.size());
  if (is_new) rank_sets_.push_back(ranks);
  return entry->second;
}

size_t Catalog::grid_of(const Holding& holding) {
  const Rule& rule = holding.rule;
  const auto [known, is_new] = grid_index_.try_emplace(
      {holding.ranks, rule.split.has_value(), rule.flat.has_value(), rule.stacked}, grids_.size());
  if (!is_new) return known->second;

  std::map<std::pair<int, int>, RankList> cells;
  int row = 0;
  for (const uint32_t rank : rank_sets_[holding.ranks]) {
    const Mesh::Coordinates at = mesh_.coordinates(static_cast<int>(rank));
    const int column = rule.split ? at.tensor : 0;
    cells[{rule.stacked ? row++ : column, rule.flat ? at.sharding : 0}].push_back(rank);
  }
  Grid& grid = grids_.emplace_back();
  for (const auto& [cell, ranks] : cells) grid[cell.first][cell.second] = intern(ranks);
  return known->second;
}

void Catalog::derive_placement(size_t tensor) {
  const Entry& entry = entries_[tensor];
  if (entry.holdings.empty()) fail(Kind::usage, "no rank holds the tensor {}", entry.title());
  const auto miscounts_rows = [&](RankSet set) {
    return entry.shape.empty() || entry.shape[0] != std::ssize(rank_sets_[set]);
  };
  RankList holders;
  for (const Holding& holding : entry.holdings) {
    if ((holding.rule.stacked && miscounts_rows(holding.ranks)) || (entry.rows && miscounts_rows(*entry.rows))) {
      fail(Kind::usage, "the tensor {} does not have one row for each rank", entry.title());
    }
    if (rank_sets_[holding.ranks].back() >= static_cast<uint32_t>(mesh_.size())) {
      fail(Kind::usage, "the tensor {} is held by a rank outside the mesh", entry.title());
    }
    derived_[tensor].grids.push_back(grid_of(holding));
    const RankList& ranks = rank_sets_[holding.ranks];
    if (entry.holdings.size() > 1) holders.insert(holders.end(), ranks.begin(), ranks.end());
  }
  std::ranges::sort(holders);
  derived_[tensor].holders = holders.empty() ? entry.holdings[0].ranks : intern(holders);
}

void Catalog::resolve_tie(size_t tensor) {
  const Entry& entry = entries_[tensor];
  const auto target = entry.tied() ? find(entry.model, entry.tied_to) : tensor;
  if (!target || entries_[*target].tied() || entries_[*target].shape != entry.shape) {
    fail(Kind::usage, "the tensor {} is tied to '{}', which is not a stored tensor of its shape", entry.title(),
         entry.tied_to);
  }
  derived_[tensor].untied = *target;
}

/// The usual case, which takes no look at the ranks: one rule, followed at every coordinate that it uses.
bool Catalog::covered_by_rule(size_t tensor) const {
  const Entry& entry = entries_[tensor];
  const Rule& rule = entry.holdings[0].rule;
  if (entry.holdings.size() > 1 || rule.slice) return false;
  if (rule.stacked) return true;
  const Grid& grid = grids_[derived_[tensor].grids[0]];
  if (rule.split && std::ssize(grid) != mesh_.tensor) return false;
  if (!rule.flat) return true;
  const Slice largest = rule.box(entry.shape, mesh_, 0);
  return rule.shard(largest, mesh_, mesh_.sharding - 1).end == largest.end &&
         std::ranges::all_of(grid, [&](const auto& column) { return std::ssize(column.second) == mesh_.sharding; });
}

void Catalog::check_coverage(size_t tensor) const {
  const Entry& entry = entries_[tensor];
  const Slice whole = Slice::whole(entry.shape);
  std::vector<std::tuple<int64_t, int64_t, uint32_t>> runs;
  for_each_part(tensor, whole, [&](const Part& part) {
    for_each_shared_run(whole, part.slice, [&](const Run& run) {
      runs.emplace_back(run.first, run.first + run.count, rank_sets_[part.replicas][0]);
    });
  });
  std::ranges::sort(runs);
  int64_t covered = 0;
  uint32_t previous = 0;
  for (const auto& [begin, end, rank] : runs) {
    if (begin > covered) break;
    if (begin < covered) {
      fail(Kind::usage,
           "the slices of {} on ranks {} and {} overlap at element {}. Replicas must declare the same placement, "
           "and other slices must not overlap.",
           entry.title(), previous, rank, begin);
    }
    covered = end;
    previous = rank;
  }
  if (covered < whole.count()) {
    fail(Kind::usage, "the slices of {} leave a gap: no rank holds element {} of {}. Check its placement and the mesh.",
         entry.title(), covered, format_shape(entry.shape));
  }
}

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
    const Grid& grid = grids_[derived_[tensor].grids[i]];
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
    for (const auto& [column, cells] : grids_[derived_[tensor].grids[i]]) {
      const Slice box = rule.stacked ? row_of(entry.shape, column) : rule.box(entry.shape, mesh_, column);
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

void check_mesh(const Mesh& mesh, int world_size) {
  const double size = 1.0 * mesh.data * mesh.tensor * mesh.pipeline * mesh.sharding;
  if (std::min({mesh.data, mesh.tensor, mesh.pipeline, mesh.sharding}) < 1 || size != world_size || size > kMostRanks) {
    fail(Kind::usage, "a mesh of {} data x {} tensor x {} pipeline x {} sharding does not make {} ranks", mesh.data,
         mesh.tensor, mesh.pipeline, mesh.sharding, world_size);
  }
}

}  // namespace cairn
