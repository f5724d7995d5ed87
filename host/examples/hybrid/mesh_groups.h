// A c10d group along each axis of a mesh.
#pragma once

#include <cairn/ranks.h>

#include <string>

#include "../group.h"

namespace example {

/// The ranks whose coordinates differ from this rank's along `axis` alone, numbered by that coordinate.
inline Group line_through(const cairn::Ranks& world, const std::string& name, int cairn::Mesh::Coordinates::* axis,
                          int length) {
  cairn::Mesh::Coordinates at = world.mesh->coordinates(world.rank);
  const cairn::Ranks line{.store = world.store, .rank = at.*axis, .world_size = length, .loopback = world.loopback};
  // All lines share one store, so each goes by the coordinates of its first rank.
  at.*axis = 0;
  return {line,
          name + "/" + std::to_string(at.data) + "-" + std::to_string(at.tensor) + "-" + std::to_string(at.pipeline)};
}

struct MeshGroups {
  /// `world` must have a mesh. Collective.
  explicit MeshGroups(const cairn::Ranks& world)
      : tensor(line_through(world, "tensor", &cairn::Mesh::Coordinates::tensor, world.mesh->tensor)),
        pipeline(line_through(world, "pipeline", &cairn::Mesh::Coordinates::pipeline, world.mesh->pipeline)),
        data(line_through(world, "data", &cairn::Mesh::Coordinates::data, world.mesh->data)) {}

  Group tensor;
  Group pipeline;
  Group data;
};

}  // namespace example
