#include "hf_export/reader.h"

#include <algorithm>
#include <set>
#include <utility>

#include "cairn/model_files.hpp"
#include "compression/compression.h"
#include "hf_export/config_json.h"
#include "hf_export/header_metadata.h"
#include "hf_export/layout.h"

namespace cairn::plugin::hf_export {
namespace {

WholeTensorFolder open_weights(Host host, const Source& source, const std::string& weights) {
  if (!is_weights_index(weights)) {
    if (std::unique_ptr<Decoder> file = open_tensor_file(host, source, weights)) {
      return {weights, TensorFile(std::move(file))};
    }
    throw Error(CAIRN_DAMAGED, source.path(weights) + " is missing; download or copy it again");
  }
  const std::string& index = weights;
  const auto open_shard = [host, source, index](const std::string& name) {
    if (std::unique_ptr<Decoder> shard = open_tensor_file(host, source, name)) return shard;
    throw Error(CAIRN_DAMAGED, "the shard " + source.path(name) + " is missing, though " + index +
                                   " lists it; download or copy the folder again");
  };
  return {source.path(index), read_weight_map(source, index), open_shard};
}

}  // namespace

Reader::Reader(Host host, const Open& open)
    : host_(host), source_(open.source()), catalog_(open.catalog()), found_(find_weights(source_, catalog_)) {
  Folders folders;
  std::set<std::string> weight_files;
  for (const FoundWeights& weights : found_) {
    folders.emplace(weights.model, weights.folder);
    const auto opened = models_.emplace(weights.model, open_weights(host, source_, weights.file)).first;
    weight_files.merge(opened->second.file_names());
    weight_files.insert({weights.file, weights.folder + kWeightsNameAttachment});
  }
  if (catalog_) {
    find_unlisted_tensors();
  } else {
    add_tensors(open);
    Warnings(host).warn(warning_of_unread_parts(source_, found_));
  }
  report_side_files(open, folders, weight_files);
}

/// An index that another tool wrote, and that Cairn only unpacked, may not list every tensor of the catalog.
void Reader::find_unlisted_tensors() {
  std::set<std::string> incomplete;
  for (uint64_t i = 0; i < catalog_->size(); ++i) {
    const Tensor& tensor = (*catalog_)[i];
    if (is_exported(tensor) && !models_.at(tensor.model).files().contains(tensor.key)) incomplete.insert(tensor.model);
  }
  for (const std::string& model : incomplete) models_.at(model).add_unlisted_tensors();
}

/// model.safetensors needs saying only where the side files would suggest another name. A run's export had no choice.
bool Reader::must_state_name(const FoundWeights& weights) const {
  if (!weights.name.is_default()) return true;
  if (catalog_) return source_.find(weights.folder + kWeightsNameAttachment).has_value();
  return source_.find(weights.folder + kAdapterConfigFile) ||
         kind_of_config(config_of(source_, weights.folder)).is_of_diffusers;
}

std::vector<EmbeddedAttachment> Reader::embedded_attachments() const {
  std::vector<EmbeddedAttachment> attachments;
  for (const FoundWeights& weights : found_) {
    if (is_weights_index(weights.file)) warn_of_index_metadata(host_, source_, weights.file);
    if (must_state_name(weights)) attachments.push_back({weights.model, kWeightsNameAttachment, weights.name.encode()});
  }
  for (const auto& [model, folder] : models_) {
    const Metadata metadata = gather_metadata(host_, folder);
    if (!metadata.empty()) attachments.push_back({model, kMetadataAttachment, encode_metadata(metadata)});
  }
  return attachments;
}

void Reader::add_tensors(const Open& open) {
  for (auto& [model, folder] : models_) {
    const WeightMap listed = folder.files();
    folder.add_unlisted_tensors();
    for (const auto& [key, file] : folder.files()) {
      const StoredTensor& tensor = *added_.emplace_back(folder.find(key)).tensor;
      // Cairn 1.0 saw only the tensors that the index lists. The others are added as buffers, so that the host can
      // still recognize this folder as the base of a delta that 1.0 wrote.
      open.add_tensor(listed.contains(key) ? CAIRN_ROLE_WEIGHT : CAIRN_ROLE_BUFFER, model, key, tensor.dtype,
                      tensor.shape);
    }
  }
}

void Reader::read(Requests requests) {
  read_whole_tensors(host_, requests, [&](uint64_t index) {
    if (!catalog_) return added_.at(index);
    const Tensor& tensor = (*catalog_)[index];
    if (!is_weight_or_buffer(tensor)) {
      throw Error(CAIRN_INVALID, "an export has only weights and buffers, and so not " + describe(tensor));
    }
    return models_.at(tensor.model).find(tensor);
  });
}

}  // namespace cairn::plugin::hf_export
