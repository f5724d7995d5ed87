// The files beside a model's weights: its config, tokenizer and the like. To the host they are attachments.
#pragma once

#include "cairn/plugin/host.hpp"
#include "cairn/plugin/loading.hpp"
#include "cairn/plugin/saving.hpp"
#include "hf_export/layout.h"

namespace cairn::plugin::hf_export {

/// Writes a model's attachments, with a config.json that tells the truth about the exported weights.
void write_side_files(Host host, const Finalize& finalize, const ModelLayout& layout);

/// Tells the host of the side files in these folders.
void report_side_files(const Open& open, const Folders& folders);

/// Throws if a folder's config.json says that its weights are quantized.
void refuse_quantized(const Source& source, const std::string& folder);

}  // namespace cairn::plugin::hf_export
