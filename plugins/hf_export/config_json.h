// What an export changes in a model's config.json, and what a reader looks for there.
#pragma once

#include <optional>
#include <string>

#include "cairn/plugin/host.hpp"
#include "hf_export/layout.h"

namespace cairn::plugin::hf_export {

/// Changes `config` to match the exported weights: it sets their dtype and a tied head, and drops their old file name.
std::string corrected_config(Host host, const Catalog& catalog, const ModelLayout& layout, Bytes config);

/// The tensor file or index that a folder's config.json names in `transformers_weights`, with the folder before it.
std::optional<std::string> named_weights(const Source& source, const std::string& folder);

/// A folder's config.json, for weights that now have the usual names.
std::string config_without_named_weights(const Source& source, const std::string& folder);

/// Throws if a folder's config.json says that its weights are quantized.
void refuse_quantized(const Source& source, const std::string& folder);

}  // namespace cairn::plugin::hf_export
