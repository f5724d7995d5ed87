#include "hf_export/header_metadata.h"

#include <optional>
#include <utility>
#include <vector>

#include "hf_export/warnings.h"
#include "json/json.h"

namespace cairn::plugin::hf_export {
namespace {

// Even with every character escaped, this leaves most of a header to the tensors.
constexpr uint64_t kMaxMetadataSize = kMaxJsonSize / 10;
constexpr size_t kMaxMetadataKeys = kMaxEntries / 10;

std::optional<Metadata> decode_metadata(Bytes text) {
  Metadata metadata;
  bool all_text = true;
  try {
    walk_json(text, kMetadataAttachment, [&](const JsonPath& at, const JsonValue& value) {
      all_text = all_text && value.kind == JsonValue::kText;
      metadata.emplace(at[0], value.text);
    });
  } catch (const Error&) {
    return std::nullopt;
  }
  const bool fits = metadata.size() <= kMaxMetadataKeys && max_size_of_metadata(metadata) < kMaxJsonSize / 2;
  return all_text && fits ? std::optional(std::move(metadata)) : std::nullopt;
}

}  // namespace

Metadata gather_metadata(Host host, const WholeTensorFolder& folder) {
  Metadata metadata;
  uint64_t size = 0;
  folder.for_each_file([&](const std::string& /*name*/, const TensorFile& file) {
    std::vector<std::string> dropped;
    for (const auto& [key, value] : file.metadata()) {
      if (const auto known = metadata.find(key); known != metadata.end()) {
        if (known->second != value) dropped.push_back(key);
      } else if (size + key.size() + value.size() > kMaxMetadataSize || metadata.size() == kMaxMetadataKeys) {
        dropped.push_back(key);
      } else {
        metadata.emplace(key, value);
        size += key.size() + value.size();
      }
    }
    if (dropped.empty()) return;
    host.warn("this metadata of " + file.decoder().path() + " is not carried over, since an earlier shard has other " +
              "values for it or it is past the limit of 10 MB: " + list_names(dropped));
  });
  if (const auto format = metadata.find("format"); format != metadata.end() && format->second == "pt") {
    metadata.erase(format);
  }
  return metadata;
}

std::string encode_metadata(const Metadata& metadata) {
  JsonMembers members;
  for (const auto& [key, value] : metadata) members[key] = json_string(value);
  return json_file(members);
}

MetadataByModel metadata_for_headers(AttachmentList attachments) {
  MetadataByModel by_model;
  for (const Attachment* attachment : attachments) {
    if (std::string_view(attachment->name) != kMetadataAttachment) continue;
    if (auto metadata = decode_metadata(contents_of(*attachment))) by_model[attachment->model] = std::move(*metadata);
  }
  return by_model;
}

void warn_of_index_metadata(Host host, const Source& source, const std::string& index) {
  std::vector<std::string> keys;
  walk_json(source.contents(index, kMaxJsonSize), source.path(index), [&](const JsonPath& at, const JsonValue&) {
    const bool in_metadata = at[0] == "metadata";
    if (at[0] == "weight_map" || at.size() != (in_metadata ? 2U : 1U)) return;
    if (at.back() != "total_size" && at.back() != "total_parameters") keys.push_back(at.back());
  });
  if (!keys.empty()) host.warn("these keys of " + source.path(index) + " are not carried over: " + list_names(keys));
}

}  // namespace cairn::plugin::hf_export
