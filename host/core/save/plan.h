#pragma once

#include "group/group.h"
#include "plugin/plugin.h"

namespace cairn {

/// The most that a rank stages for a save that training waits for.
inline constexpr uint64_t kSyncStagingLimit = uint64_t{64} << 20;

/// What a rank writes, and where each element of that comes from. It stays valid for as long as no rank's
/// declarations change.
struct Plan {
  /// Elements on their way from a local tensor to an item. Each rank fills in the ends that it has.
  struct Move {
    size_t local = 0;  ///< an index into the rank's declarations
    int64_t from = 0;
    size_t item = 0;
    int64_t to = 0;
    int64_t count = 0;
    Dtype dtype = kFloat32;  ///< the item's
  };

  /// Both ends list the same moves, in the order of the items and of their elements.
  struct Route {
    int peer = 0;
    std::vector<Move> moves;
  };

  std::vector<Declaration> declarations;
  std::vector<uint64_t> held_bytes;  ///< for each of those, the size of this rank's part
  std::unique_ptr<CatalogView> view;
  std::shared_ptr<const Catalog> stored;
  std::vector<Item> items;
  std::vector<Move> copies;  ///< in the same order
  std::vector<Route> sends;
  std::vector<Route> receives;
  /// To stage its items, one rank would have to hold the whole of a sharded model. The same on every rank.
  bool too_large_to_stage = false;
};

/// Merges the ranks' declarations, asks the plugin, checks its answers and routes the data. Collective.
Plan make_plan(Group& group, const Mesh& mesh, Plugin& plugin, std::vector<Declaration> declarations);

}  // namespace cairn
