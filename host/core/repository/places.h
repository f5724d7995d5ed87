// Picks the protocol that suits a store. A new kind of place is a Store, a Repository over it, and a case here.
#pragma once

#include <functional>

#include "repository/repository.h"

namespace cairn {

std::unique_ptr<Repository> open_repository(Store& store, const RunAddress& address);

// Commands write single checkpoints, which belong to no run and need no lease.

struct Destination {
  Path path;
  bool overwrite = false;  ///< a checkpoint that is there may be replaced
};

/// Gives the path to publish at. Throws a usage error if that would harm one of the sources, or anything else.
Path check_destination(Store& store, const Destination& destination, const std::vector<Path>& sources);

/// Lets `write` fill a draft and the manifest, and commits them at a path that check_destination gave. What the user
/// had added to a checkpoint that is replaced stays.
void publish(Store& store, const Path& path, Manifest& manifest, const std::function<void(const Path& draft)>& write);

}  // namespace cairn
