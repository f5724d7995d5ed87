// The metadata in a model's safetensors headers, from which other tools read their settings. Between one model folder
// and the next it travels as an attachment, so that checkpoints of any format keep it.
#pragma once

#include <string>

#include "cairn/plugin/host.hpp"
#include "model_folder/whole_tensors.h"
#include "shards/shards.h"

namespace cairn::plugin::hf_export {

/// A JSON object of strings.
inline constexpr const char* kMetadataAttachment = "safetensors_metadata.json";

/// That of all of a model's files, without the usual "format": "pt". It warns of whatever it cannot keep.
Metadata gather_metadata(Host host, const WholeTensorFolder& folder);

std::string encode_metadata(const Metadata& metadata);

/// What the attachments have for the headers. One that no header could hold is an ordinary side file.
MetadataByModel metadata_for_headers(AttachmentList attachments);

/// An export gets a new index, so this names what the old one has beyond the map and the totals.
void warn_of_index_metadata(Host host, const Source& source, const std::string& index);

}  // namespace cairn::plugin::hf_export
