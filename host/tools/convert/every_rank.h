#pragma once

#include <functional>

#include "manifest/manifest.h"
#include "plugin/plugin.h"

namespace cairn {

/// Gives the bytes of one rank's items.
using ItemSourceFactory = std::function<std::unique_ptr<ItemSource>(const std::vector<Item>&)>;

/// Has one process play each rank of a catalog in turn, and write all of their files to `staging`. Sets
/// the manifest's catalog before it asks for any bytes, and then its plugin and files, ready for the commit.
void write_as_every_rank(Store& store, const Path& staging, Plugin& plugin,
                         const std::shared_ptr<const Catalog>& catalog, const ItemSourceFactory& source_of,
                         const std::vector<Attachment>& attachments, Manifest& manifest, BaseWeights* base = nullptr);

}  // namespace cairn
