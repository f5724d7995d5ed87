// What follows when an export stores weights in another dtype than they were trained in.
#pragma once

#include "manifest/manifest.h"
#include "plugin/plugin.h"

namespace cairn {

/// Gives the items with the tensor that each one's elements are to be read from. For a weight that is stored wider
/// than it is, that is its master, which has the digits that the weight has lost.
std::vector<Item> prefer_masters(const Catalog& catalog, std::vector<Item> items);

/// Sets the manifest's `metrics_dtype` if its catalog has the weights of `source` in another dtype. One that an
/// earlier cast has set stays. The two catalogs must have the same names.
void note_cast(const Catalog& source, Manifest& manifest);

}  // namespace cairn
