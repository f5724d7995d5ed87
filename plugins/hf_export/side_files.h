// The files beside a model's weights: its config, tokenizer and the like. To the host they are attachments.
#pragma once

#include <map>
#include <string>

#include "cairn/plugin/host.hpp"
#include "cairn/plugin/loading.hpp"
#include "cairn/plugin/saving.hpp"
#include "hf_export/layout.h"

namespace cairn::plugin::hf_export {

/// Contents by file name.
using SideFiles = std::map<std::string, std::string>;

/// Reads what the options `base_model`, `tokenizer` and `processor` name, each of which may be empty.
SideFiles read_side_files(Host host, const std::string& base_model, const std::string& tokenizer,
                          const std::string& processor);

/// Writes a model's attachments, with a config.json that tells the truth about the exported weights. A
/// tokenizer, processor or generation config in `chosen` takes the place of the attached one, as a whole.
void write_side_files(Host host, const Finalize& finalize, const ModelLayout& layout, const SideFiles& chosen);

/// Tells the host of the side files in these folders.
void report_side_files(const Open& open, const Folders& folders);

}  // namespace cairn::plugin::hf_export
