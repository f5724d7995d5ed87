// The part of catalog.h that makes a catalog, and refuses one that is unsound.
#include <algorithm>
#include <bit>

#include "base/fail.h"
#include "base/text.h"
#include "cairn/limits.hpp"
#include "state/catalog.h"
#include "state/tiling.h"

namespace cairn {
namespace {

// No sum of tensors' sizes overflows below this.
constexpr uint64_t kMostBytes = uint64_t{1} << 60;
// A short manifest can name many ranks for many tensors, so the work of checking one has a limit. A unit is about a
// hundred nanoseconds and fifty bytes. Real catalogs stay far below the limit.
constexpr uint64_t kMostWork = uint64_t{1} << 24;
constexpr uint64_t kWorkForARank = 8;

void check_entry(const Catalog::Entry& entry, const std::string& key) {
  const auto refuse = [&](std::string_view why) { fail(Kind::usage, "the tensor {} {}", entry.title(), why); };
  if (std::max({entry.model.size(), key.size(), entry.tied_to.size(), entry.export_name.size()}) > kMaxNameSize) {
    fail(Kind::usage, "the tensor '{}...' has a name longer than the limit of {} bytes", printable(key.substr(0, 60)),
         kMaxNameSize);
  }
  if (!is_plain_name(entry.model)) refuse("belongs to a model with a bad name: " + std::string(kPlainNameRule));
  const auto is_text = [](const std::string& name) { return is_utf8(name) && name.find('\0') == std::string::npos; };
  if (entry.name.empty() || !is_text(key)) refuse("needs a name that is UTF-8 text");
  if (!is_text(entry.export_name)) refuse("needs an export name that is UTF-8 text");
  if (is_model_state(entry.role) && !entry.slot.empty()) refuse("is a weight or buffer, which has no slot");
  if (dtype_name(entry.dtype).empty()) refuse("has a dtype that Cairn cannot store");
  if (entry.shape.size() > kMaxDimensions)
    refuse(fmt::format("has more than the limit of {} dimensions", kMaxDimensions));
  if (!checked_element_count(entry.shape)) refuse("has an impossible shape");
  for (const Catalog::Holding& holding : entry.holdings) {
    if (!holding.rule.fits(entry.shape)) refuse("has a placement that does not fit its shape");
  }
}

}  // namespace

Catalog::Catalog(const Mesh& mesh, const std::vector<RankList>& rank_sets, std::vector<Entry> entries) : mesh_(mesh) {
  // A safetensors header has one entry besides its tensors, so the limit itself is too many.
  if (entries.size() >= kMaxEntries)
    fail(Kind::usage, "there must be fewer than {} tensors, not {}", kMaxEntries, entries.size());

  // Only the sets in use are kept, and each is interned once however many tensors use it.
  std::vector<std::optional<RankSet>> renumbered(rank_sets.size());
  const auto renumber = [&](RankSet& set) {
    if (!renumbered.at(set)) renumbered[set] = intern(rank_sets[set]);
    set = *renumbered[set];
  };

  std::vector<std::tuple<std::string_view, std::string, size_t>> order;
  order.reserve(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) order.emplace_back(entries[i].model, entries[i].key(), i);
  if (!std::ranges::is_sorted(order)) std::ranges::sort(order);
  entries_.reserve(entries.size());
  derived_.reserve(entries.size());
  by_name_.resize(std::bit_ceil(2 * entries.size()));
  uint64_t total_bytes = 0;
  for (auto& [model, key, index] : order) {
    Entry& entry = entries[index];
    check_entry(entry, key);
    total_bytes += entry.bytes();
    if (total_bytes > kMostBytes) fail(Kind::usage, "the tensors up to {} are impossibly large", entry.title());
    if (!entries_.empty() && entries_.back().model == entry.model && derived_.back().key == key) {
      fail(Kind::usage, "two tensors are named {}", entry.title());
    }
    for (Holding& holding : entry.holdings) renumber(holding.ranks);
    if (entry.rows) renumber(*entry.rows);
    entries_.push_back(std::move(entry));
    derived_.push_back({.key = std::move(key)});
    by_name_[slot_of(entries_.back().model, derived_.back().key)] = static_cast<uint32_t>(size());
  }
  for (size_t tensor = 0; tensor < size(); ++tensor) {
    derive_placement(tensor);
    resolve_tie(tensor);
    if (!entries_[tensor].tied() && !covered_by_rule(tensor)) check_coverage(tensor);
  }
}

void Catalog::count_work(uint64_t work) {
  work_ += work;
  if (work_ <= kMostWork) return;
  fail(
      Kind::usage,
      "the tensors' placements are past the limit of what can be checked. Use `split` and `flat`, alike on all ranks.");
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
      {holding.ranks, rule.split.has_value(), rule.flat.has_value(), rule.stacked, rule.chunks}, grids_.size());
  if (!is_new) return known->second;

  count_work(kWorkForARank * rank_sets_[holding.ranks].size());
  std::map<std::pair<int, int>, RankList> cells;
  int row = 0;
  for (const uint32_t rank : rank_sets_[holding.ranks]) {
    const Mesh::Coordinates at = mesh_.coordinates(static_cast<int>(rank));
    const int column = rule.column_of(mesh_, static_cast<int>(rank));
    cells[{rule.stacked ? row++ : column, rule.flat ? at.sharding : 0}].push_back(rank);
  }
  Grid& grid = grids_.emplace_back(Grid{.cell_count = cells.size()});
  for (const auto& [cell, ranks] : cells) grid.columns[cell.first][cell.second] = intern(ranks);
  return known->second;
}

void Catalog::derive_placement(size_t tensor) {
  const Entry& entry = entries_[tensor];
  if (entry.holdings.empty()) fail(Kind::usage, "no rank holds the tensor {}", entry.title());
  const auto miscounts_rows = [&](RankSet set) {
    return entry.shape.empty() || entry.shape[0] != std::ssize(rank_sets_[set]);
  };
  for (const Holding& holding : entry.holdings) {
    if ((holding.rule.stacked && miscounts_rows(holding.ranks)) || (entry.rows && miscounts_rows(*entry.rows))) {
      fail(Kind::usage, "the tensor {} does not have one row for each rank", entry.title());
    }
    if (rank_sets_[holding.ranks].back() >= static_cast<uint32_t>(mesh_.size())) {
      fail(Kind::usage, "the tensor {} is held by a rank outside the mesh", entry.title());
    }
    if (piece_count(holding.rule.chunks) > mesh_.size())
      fail(Kind::usage, "the tensor {} is cut into more pieces than there are ranks", entry.title());
    if (entry.holdings.size() > 1) count_work(piece_count(holding.rule.chunks) - 1);
    derived_[tensor].grids.push_back(grid_of(holding));
  }
  derived_[tensor].holders = holders_of(entry);
}

Catalog::RankSet Catalog::holders_of(const Entry& entry) {
  if (entry.holdings.size() == 1) return entry.holdings[0].ranks;
  std::vector<RankSet> sets(entry.holdings.size());
  std::ranges::transform(entry.holdings, sets.begin(), &Holding::ranks);
  if (const auto known = union_index_.find(sets); known != union_index_.end()) return known->second;
  RankList holders;
  for (const RankSet set : sets) {
    count_work(rank_sets_[set].size());
    holders.insert(holders.end(), rank_sets_[set].begin(), rank_sets_[set].end());
  }
  std::ranges::sort(holders);
  return union_index_[sets] = intern(holders);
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

/// Whether all holders follow one rule and no coordinate that it cuts by is missing. Such slices tile the tensor by
/// construction, so the usual case needs no look at each rank's slice, however many ranks there are.
bool Catalog::covered_by_rule(size_t tensor) const {
  const Entry& entry = entries_[tensor];
  const Rule& rule = entry.holdings[0].rule;
  if (entry.holdings.size() > 1 || rule.slice) return false;
  if (rule.stacked) return true;
  const Grid& grid = grids_[derived_[tensor].grids[0]];
  if (std::ssize(grid.columns) != (rule.split ? mesh_.tensor : piece_count(rule.chunks))) return false;
  if (!rule.flat) return true;
  const Slice largest = rule.box(entry.shape, mesh_, 0);
  return rule.shard(largest, mesh_, mesh_.sharding - 1).end == largest.end &&
         grid.cell_count == grid.columns.size() * mesh_.sharding;
}

void Catalog::check_coverage(size_t tensor) {
  const Entry& entry = entries_[tensor];
  for (const size_t grid : derived_[tensor].grids) count_work(grids_[grid].cell_count * (1 + entry.shape.size()));
  check_tiling(entry, [&](const VisitSlice& visit) {
    for (size_t i = 0; i < entry.holdings.size(); ++i) {
      const Rule& rule = entry.holdings[i].rule;
      for (const auto& [column, cells] : grids_[derived_[tensor].grids[i]].columns) {
        const Slice box = rule.box(entry.shape, mesh_, column);
        for (const auto& [shard, replicas] : cells) visit(rule.shard(box, mesh_, shard), rank_sets_[replicas][0]);
      }
    }
  });
}

void check_mesh(const Mesh& mesh, int world_size) {
  const double size = 1.0 * mesh.data * mesh.tensor * mesh.pipeline * mesh.sharding;
  if (std::min({mesh.data, mesh.tensor, mesh.pipeline, mesh.sharding}) < 1 || size != world_size ||
      size > kMaxEntries) {
    fail(Kind::usage, "a mesh of {} data x {} tensor x {} pipeline x {} sharding does not make {} ranks", mesh.data,
         mesh.tensor, mesh.pipeline, mesh.sharding, world_size);
  }
}

}  // namespace cairn
