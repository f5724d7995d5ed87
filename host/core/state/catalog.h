#pragma once

#include <functional>
#include <map>
#include <tuple>
#include <vector>

#include "state/declaration.h"

namespace cairn {

/// Ranks in rising order.
using RankList = std::vector<uint32_t>;

/// Every tensor of a run and where it is held, sorted by model and key. Its size does not grow with
/// the number of ranks, unless each gives its own Placement::box.
class Catalog {
 public:
  /// An index into rank_sets().
  using RankSet = uint32_t;

  /// Ranks that hold a tensor by one rule.
  struct Holding {
    Rule rule;
    RankSet ranks = 0;
  };

  struct Entry : TensorInfo {
    std::vector<Holding> holdings;
    /// For the stack of a per-rank tensor's copies: whose each row is, in the run that saved it.
    std::optional<RankSet> rows;
  };

  /// A slice, and the ranks that hold identical copies of it.
  struct Part {
    Slice slice;
    RankSet replicas = 0;
  };

  Catalog() = default;
  /// Throws a usage error that names the tensor, unless each one's parts cover it exactly.
  Catalog(const Mesh& mesh, const std::vector<RankList>& rank_sets, std::vector<Entry> entries);

  const Mesh& mesh() const { return mesh_; }
  const std::vector<RankList>& rank_sets() const { return rank_sets_; }
  const std::vector<Entry>& entries() const { return entries_; }
  const Entry& operator[](size_t tensor) const { return entries_[tensor]; }
  size_t size() const { return entries_.size(); }
  uint64_t bytes() const;
  std::vector<std::string> models() const;
  /// Whether any tensor is cut by Rule::chunks.
  bool has_chunks() const;

  std::optional<size_t> find(std::string_view model, std::string_view key) const;
  /// The model's tensors whose keys start with `prefix`.
  std::span<const Entry> starting_with(std::string_view model, std::string_view prefix) const;
  const std::string& key(size_t tensor) const { return derived_[tensor].key; }
  /// The tensor that has the data: itself, unless it is tied.
  size_t untied(size_t tensor) const { return derived_[tensor].untied; }
  RankSet holders(size_t tensor) const { return derived_[tensor].holders; }
  std::optional<Part> held(size_t tensor, int rank) const;
  /// Visits the non-empty parts that may overlap `wanted`, without looking at the others.
  void for_each_part(size_t tensor, const Slice& wanted, const std::function<void(const Part&)>& visit) const;

 private:
  /// A holding's ranks, sorted by the slice they have: column -> sharding coordinate -> replicas.
  struct Grid {
    using Column = std::pair<const int, std::map<int, RankSet>>;

    std::map<int, std::map<int, RankSet>> columns;
    size_t cell_count = 0;
  };

  struct Derived {
    std::string key;
    size_t untied = 0;
    RankSet holders = 0;
    std::vector<size_t> grids;  ///< one for each holding
  };

  /// The slot of `by_name_` that has this tensor, or else the empty one that it would take.
  size_t slot_of(std::string_view model, std::string_view key) const;
  size_t lower_bound(std::string_view model, std::string_view key) const;
  void for_each_part_of_column(const Entry& entry, const Rule& rule, const Grid::Column& column, const Slice& wanted,
                               const std::function<void(const Part&)>& visit) const;
  void count_work(uint64_t work);
  RankSet intern(const RankList& ranks);
  RankSet holders_of(const Entry& entry);
  size_t grid_of(const Holding& holding);
  void derive_placement(size_t tensor);
  void resolve_tie(size_t tensor);
  bool covered_by_rule(size_t tensor) const;
  void check_coverage(size_t tensor);

  Mesh mesh_;
  std::vector<RankList> rank_sets_;
  std::vector<Entry> entries_;
  std::vector<Derived> derived_;
  /// A hash table with open addressing, at most half full. A slot has a tensor's index plus 1, or 0 if it is empty.
  std::vector<uint32_t> by_name_;
  std::vector<Grid> grids_;
  std::map<RankList, RankSet> set_index_;
  std::map<std::tuple<RankSet, bool, bool, bool, std::vector<ChunkCut>>, size_t> grid_index_;
  std::map<std::vector<RankSet>, RankSet> union_index_;
  uint64_t work_ = 0;
};

/// The index of `rank` in `ranks`, if it is there.
std::optional<size_t> position_in(const RankList& ranks, int rank);

/// The first holder's copy of a per-rank tensor goes by the tensor's own key, so that an export or a
/// new rank finds it. The others are stacked in one more tensor, in this slot.
std::string stack_slot(const TensorInfo& tensor);
/// A copy whose shape is not the first holder's cannot be stacked, and is a tensor by itself. Finds that of `rank`.
std::optional<size_t> find_unstacked(const Catalog& catalog, const TensorInfo& tensor, int rank);

/// Ranks that declare the very same things.
struct Declared {
  RankList ranks;
  std::vector<Declaration> declarations;
};

Catalog merge_declarations(const Mesh& mesh, const std::vector<Declared>& all);

/// Throws a usage error unless the mesh has `world_size` ranks.
void check_mesh(const Mesh& mesh, int world_size);

}  // namespace cairn
