#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "state/catalog.h"

namespace cairn {
namespace {

std::string describe(const TensorInfo& tensor) {
  return std::string(dtype_name(tensor.dtype)) + " " + std::string(role_name(tensor.role)) + " " +
         format_shape(tensor.shape) + (tensor.tied() ? " tied to " + tensor.tied_to : "");
}

std::string unstacked_slot(const TensorInfo& tensor, uint32_t rank) {
  return fmt::format("{}{}rank_{}", tensor.slot, tensor.slot.empty() ? "" : ".", rank);
}

bool has_chunks(const Catalog::Holding& holding) { return !holding.rule.chunks.empty(); }

/// One tensor's declarations so far: each rule, and the indices of the Declared that follow it.
struct Merged {
  TensorInfo info;
  std::vector<std::pair<Rule, std::vector<size_t>>> rules;
};

class Merger {
 public:
  explicit Merger(const std::vector<Declared>& all) : all_(all) {}

  void add(size_t source, const Declaration& declaration) {
    TensorInfo info = declaration.info;
    Merged& merged = tensors_.try_emplace({info.model, info.key()}, Merged{info}).first->second;
    // A rank may freeze the parameters that others update.
    merged.info.frozen = info.frozen = merged.info.frozen && info.frozen;
    if (!merged.rules.empty()) {
      const bool own_shape = declaration.rule.own_shape && info.shape != merged.info.shape;
      if (own_shape) info.shape = merged.info.shape;
      check_alike(merged, source, {info, declaration.rule});
      if (own_shape) return add_unstacked(source, declaration.info);
    }
    auto same =
        std::ranges::find(merged.rules, declaration.rule, [](const auto& entry) -> const Rule& { return entry.first; });
    if (same == merged.rules.end()) same = merged.rules.insert(same, {declaration.rule, {}});
    same->second.push_back(source);
  }

  Catalog finish(const Mesh& mesh) {
    for (const auto& [name, merged] : tensors_) {
      Catalog::Entry entry{merged.info};
      for (const auto& [rule, sources] : merged.rules) entry.holdings.push_back({rule, ranks_of(sources)});
      if (entry.holdings.size() > 1 && std::ranges::any_of(entry.holdings, has_chunks)) list_slices(entry, mesh);
      if (entry.holdings[0].rule.per_rank) split_per_rank(entry);
      entries_.push_back(std::move(entry));
    }
    return {mesh, rank_sets_, std::move(entries_)};
  }

 private:
  void check_alike(const Merged& merged, size_t source, const Declaration& declaration) const {
    const auto& [first_rule, first_sources] = merged.rules[0];
    const uint32_t first = all_[first_sources[0]].ranks[0];
    const uint32_t rank = all_[source].ranks[0];
    if (first == rank) fail(Kind::usage, "two tensors are named {}", merged.info.title());
    if (merged.info != declaration.info) {
      fail(Kind::usage,
           "ranks disagree about {}: rank {} has {} and rank {} has {}. Give it a placement with the whole shape, "
           "or a different name on each rank.{}",
           merged.info.title(), first, describe(merged.info), rank, describe(declaration.info),
           first_rule.per_rank && !first_rule.own_shape
               ? " If each rank's has its own shape, set `resizable` in its placement."
               : "");
    }
    if (first_rule.per_rank != declaration.rule.per_rank) {
      fail(Kind::usage, "ranks {} and {} disagree on whether {} is per rank", first, rank, merged.info.title());
    }
    if (first_rule.own_shape != declaration.rule.own_shape) {
      fail(Kind::usage, "ranks {} and {} disagree on whether {} is resizable", first, rank, merged.info.title());
    }
  }

  void add_unstacked(size_t source, const TensorInfo& info) {
    if (info.tied()) return;
    for (const uint32_t rank : all_[source].ranks) {
      Catalog::Entry& copy = entries_.emplace_back(Catalog::Entry{info});
      copy.slot = unstacked_slot(info, rank);
      copy.role = Role::other;
      copy.holdings = {{Rule{}, add_set({rank})}};
    }
  }

  Catalog::RankSet add_set(RankList ranks) {
    rank_sets_.push_back(std::move(ranks));
    return rank_sets_.size() - 1;
  }

  Catalog::RankSet ranks_of(const std::vector<size_t>& sources) {
    const auto known = set_of_sources_.find(sources);
    if (known != set_of_sources_.end()) return known->second;
    RankList ranks;
    for (const size_t source : sources) ranks.insert(ranks.end(), all_[source].ranks.begin(), all_[source].ranks.end());
    std::ranges::sort(ranks);
    return set_of_sources_[sources] = add_set(std::move(ranks));
  }

  /// Ranks on different device meshes may describe one slice in different ways, and are replicas all the same.
  void list_slices(Catalog::Entry& entry, const Mesh& mesh) {
    std::map<std::tuple<Shape, Shape, int64_t, int64_t>, RankList> holders;
    for (const auto& [rule, ranks] : entry.holdings) {
      for (const uint32_t rank : rank_sets_[ranks]) {
        const Slice slice = rule.slice_of(entry.shape, mesh, static_cast<int>(rank));
        holders[{slice.offset, slice.extent, slice.begin, slice.end}].push_back(rank);
      }
    }
    entry.holdings.clear();
    for (auto& [slice, ranks] : holders) {
      std::ranges::sort(ranks);
      const auto& [offset, extent, begin, end] = slice;
      entry.holdings.push_back({Rule{.slice = Slice{offset, extent, begin, end}}, add_set(std::move(ranks))});
    }
  }

  void split_per_rank(Catalog::Entry& entry) {
    const Catalog::RankSet holders = entry.holdings[0].ranks;
    if (!first_and_rest_.contains(holders)) {
      const RankList ranks = rank_sets_[holders];
      first_and_rest_[holders] = {add_set({ranks[0]}), add_set({ranks.begin() + 1, ranks.end()})};
    }
    const auto [first, rest] = first_and_rest_[holders];
    entry.holdings = {{Rule{}, first}};
    if (entry.tied() || rank_sets_[rest].empty()) return;

    Catalog::Entry stack{entry};
    stack.slot = stack_slot(entry);
    stack.role = Role::other;
    stack.shape.insert(stack.shape.begin(), std::ssize(rank_sets_[rest]));
    stack.holdings = {{Rule{.stacked = true}, rest}};
    stack.rows = rest;
    entries_.push_back(std::move(stack));
  }

  const std::vector<Declared>& all_;
  std::map<std::pair<std::string, std::string>, Merged> tensors_;
  std::vector<RankList> rank_sets_;
  std::map<std::vector<size_t>, Catalog::RankSet> set_of_sources_;
  std::map<Catalog::RankSet, std::pair<Catalog::RankSet, Catalog::RankSet>> first_and_rest_;
  std::vector<Catalog::Entry> entries_;
};

}  // namespace

std::string stack_slot(const TensorInfo& tensor) {
  return tensor.slot.empty() ? "other_ranks" : tensor.slot + ".other_ranks";
}

std::optional<size_t> find_unstacked(const Catalog& catalog, const TensorInfo& tensor, int rank) {
  const auto found = catalog.find(tensor.model, tensor_key(tensor.name, unstacked_slot(tensor, rank)));
  // An optimizer may have a slot of its own by that name.
  return found && catalog[*found].role == Role::other ? found : std::nullopt;
}

Catalog merge_declarations(const Mesh& mesh, const std::vector<Declared>& all) {
  Merger merger(all);
  for (size_t source = 0; source < all.size(); ++source) {
    for (const Declaration& declaration : all[source].declarations) merger.add(source, declaration);
  }
  return merger.finish(mesh);
}

}  // namespace cairn
