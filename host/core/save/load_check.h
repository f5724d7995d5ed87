// The last check before a commit: that the plugin can load what has been staged.
#pragma once

#include <vector>

#include "checkpoint/checkpoint.h"

namespace cairn {

/// Has the plugin open the finished `staging` folder as a load would, and read the first and the last element of each
/// item. That takes it through its indexes and headers to the right place in every file, and reads next to none of the
/// data. Throws Kind::damaged if it cannot. A plugin that only writes is taken on trust. Where training state is
/// compressed, it reads the first item of each file and a sample of the others.
///
/// The items are slices of tensors in `planned`, and `stored` is the manifest's catalog.
void check_items_load(Store& store, const Path& staging, const Library& library,
                      const std::shared_ptr<const Catalog>& stored, const Catalog& planned,
                      const std::vector<Item>& items, BaseWeights* base);

/// The same for every rank's part of every tensor, in one process.
void check_all_loads(Store& store, const Path& staging, const Library& library,
                     const std::shared_ptr<const Catalog>& stored, BaseWeights* base);

/// The same for the plain form of `source`. If that has no manifest, its plugin may know the plain form only as a
/// folder from elsewhere too, which gets a warning.
void check_unpacked_loads(Store& store, const Path& staging, Checkpoint& source);

}  // namespace cairn
