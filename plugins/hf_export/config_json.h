// What an export changes in a model's config.json, and what a reader looks for there.
#pragma once

#include <string>

#include "cairn/plugin/host.hpp"
#include "hf_export/layout.h"

namespace cairn::plugin::hf_export {

/// `config`, made to tell the truth about the exported weights: their dtype, and a tied head.
std::string true_config(Host host, const Catalog& catalog, const ModelLayout& layout, Bytes config);

/// Throws if a folder's config.json says that its weights are quantized.
void refuse_quantized(const Source& source, const std::string& folder);

}  // namespace cairn::plugin::hf_export
