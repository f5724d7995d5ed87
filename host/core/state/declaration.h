// What one rank says about one tensor that it holds.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cairn/dtype.hpp"
#include "cairn/layout.h"
#include "cairn/slice.hpp"
#include "config/names.h"
#include "state/chunks.h"

namespace cairn {

enum class Role : uint8_t {
  weight = CAIRN_ROLE_WEIGHT,
  buffer = CAIRN_ROLE_BUFFER,
  master = CAIRN_ROLE_MASTER,
  slot = CAIRN_ROLE_SLOT,
  other = CAIRN_ROLE_OTHER
};

inline constexpr std::array<std::string_view, 5> kRoleNames{"weight", "buffer", "master", "slot", "other"};
inline constexpr std::string_view kMasterSlot = "master";

constexpr std::string_view role_name(Role role) { return kRoleNames.at(static_cast<size_t>(role)); }
/// Whether it belongs to a module's state dict.
constexpr bool is_model_state(Role role) { return role == Role::weight || role == Role::buffer; }

/// "NAME", or "NAME:SLOT" for an optimizer's state.
std::string tensor_key(std::string_view name, std::string_view slot);

/// A tensor as a whole, whoever holds it.
struct TensorInfo {
  std::string model;
  std::string name;
  std::string slot;
  Role role = Role::weight;
  Dtype dtype = kFloat32;
  Shape shape;
  std::string tied_to;      ///< the name, in this model, of the tensor whose data this one shares
  bool frozen = false;      ///< not trained, so that an infinity in it is no sign of divergence
  std::string export_name;  ///< what plugins that are not resumable call it, if not `name`

  std::string key() const { return tensor_key(name, slot); }
  /// For messages, and so printable: "actor/head.weight:exp_avg".
  std::string title() const;
  bool tied() const { return !tied_to.empty(); }
  uint64_t bytes() const { return tied() ? 0 : element_count(shape) * element_size(dtype); }

  bool operator==(const TensorInfo&) const = default;
};

/// Gives each tensor that has an export name that name, in ties too.
void use_export_names(const std::vector<TensorInfo*>& tensors);

/// A Placement, checked and in its simplest form. It gives each rank's slice from its coordinates.
struct Rule {
  std::optional<int> split;
  std::optional<Placement::Flat> flat;
  std::optional<Slice> slice;
  bool per_rank = false;   ///< only in declarations: the catalog has a `stacked` tensor instead
  bool stacked = false;    ///< the n-th holder has the n-th row
  bool own_shape = false;  ///< only with `per_rank`: the ranks' shapes may differ
  std::vector<ChunkCut> chunks;

  /// Throws a usage error if the placement does not fit the tensor.
  static Rule of(const Placement& placement, const TensorInfo& tensor, const Mesh& mesh,
                 std::span<const ChunkCut> chunks = {});

  bool fits(const Shape& shape) const;
  /// Which box a rank has: its `tensor` coordinate under `split`, its piece under `chunks`, and otherwise 0.
  int column_of(const Mesh& mesh, int rank) const;
  /// A rank's box, before `flat` is applied. `column` is column_of() the rank, or its row if `stacked`.
  Slice box(const Shape& shape, const Mesh& mesh, int column) const;
  /// How many of a box's elements each `sharding` coordinate has room for.
  int64_t shard_size(const Slice& box, const Mesh& mesh) const;
  /// The range of a box that `flat` gives to a rank.
  Slice shard(Slice box, const Mesh& mesh, int sharding_coordinate) const;
  Slice slice_of(const Shape& shape, const Mesh& mesh, int rank) const;

  bool operator==(const Rule&) const = default;
};

/// The given row of a tensor.
Slice row_of(const Shape& shape, int64_t row);

struct Declaration {
  TensorInfo info;
  Rule rule;

  bool operator==(const Declaration&) const = default;
};

}  // namespace cairn
