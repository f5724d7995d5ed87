// What an export changes in a model's config.json, and what a reader looks for there.
#pragma once

#include <optional>
#include <string>

#include "cairn/plugin/host.hpp"
#include "hf_export/layout.h"

namespace cairn::plugin::hf_export {

struct ConfigKind {
  bool is_of_diffusers = false;
  bool is_quantized = false;
};

ConfigKind kind_of_config(Bytes config);

/// The text of a folder's config.json. It is empty if there is none, or if the host does not list it because it is a
/// link to a private file.
std::string config_of(const Source& source, const std::string& folder);

/// Changes `config` to match the exported weights: it sets their dtype and a tied head, and drops their old file name.
/// These are keys of transformers, so any other library's config stays as it is.
std::string corrected_config(Host host, const Catalog& catalog, const ModelLayout& layout, Bytes config);

/// The tensor file or index that a folder's config.json names in `transformers_weights`, with the folder before it.
std::optional<std::string> named_weights(const Source& source, const std::string& folder);

/// A folder's config.json, for weights that now have the usual names.
std::string config_without_named_weights(const Source& source, const std::string& folder);

}  // namespace cairn::plugin::hf_export
