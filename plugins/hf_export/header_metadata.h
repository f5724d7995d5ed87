// The metadata in a model's safetensors headers, from which other tools read their settings. Between one model folder
// and the next it travels as an attachment, so that checkpoints of any format keep it.
#pragma once

#include <string>

#include "cairn/plugin/host.hpp"
#include "model_folder/whole_tensors.h"
#include "shards/shards.h"

namespace cairn::plugin::hf_export {

/// The attachment's name. It holds a JSON object of strings.
inline constexpr const char* kMetadataAttachment = "safetensors_metadata.json";

/// The metadata of all of a model's files, without the usual "format": "pt". It warns of whatever it cannot keep.
Metadata gather_metadata(Host host, const WholeTensorFolder& folder);

std::string encode_metadata(const Metadata& metadata);

/// The header metadata in the attachments, by model. An attachment that no header could hold is left out, and is then
/// exported as an ordinary side file.
MetadataByModel metadata_for_headers(AttachmentList attachments);

/// An export gets a new index. This warns of the old one's keys that are lost: all but the map and the totals.
void warn_of_index_metadata(Host host, const Source& source, const std::string& index);

}  // namespace cairn::plugin::hf_export
