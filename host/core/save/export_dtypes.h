// What follows when an export stores weights in another dtype than they were trained in.
#pragma once

#include "manifest/manifest.h"
#include "plugin/plugin.h"

namespace cairn {

/// Points each item at the tensor to read it from. A weight that is exported in a wider dtype than its own is read from
/// its master copy, which still has the full precision.
std::vector<Item> prefer_masters(const Catalog& catalog, std::vector<Item> items);

/// Sets the manifest's `metrics_dtype` if its catalog has the weights of `source` in another dtype. One that an
/// earlier cast has set stays. The two catalogs must have the same names.
void note_cast(const Catalog& source, Manifest& manifest);

}  // namespace cairn
