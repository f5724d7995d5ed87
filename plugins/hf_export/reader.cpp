#include "hf_export/reader.h"

#include <algorithm>
#include <array>
#include <set>

#include "cairn/model_files.hpp"
#include "compression/compression.h"
#include "hf_export/config_json.h"
#include "hf_export/header_metadata.h"
#include "hf_export/side_files.h"

namespace cairn::plugin::hf_export {
namespace {

constexpr const char* kOnlyModel = "default";
constexpr std::array kPickleFiles{"pytorch_model.bin", "pytorch_model.bin.index.json"};

bool has_weights(const Source& source, const std::string& folder) {
  return has_tensor_file(source, folder + kSingleFile) || source.find(folder + kIndexFile);
}

bool has_pickle(const Source& source) {
  return std::ranges::any_of(kPickleFiles, [&](const char* name) { return source.find(name).has_value(); });
}

[[noreturn]] void explain_missing_weights(const Source& source) {
  if (has_pickle(source)) {
    throw Error(CAIRN_INVALID,
                source.path() + " has its weights only as pytorch_model.bin, a pickle, which Cairn " +
                    "does not read; load it in transformers and call save_pretrained to get safetensors");
  }
  throw Error(CAIRN_INVALID, source.path() + " has neither " + kSingleFile + " nor " + kIndexFile +
                                 "; download the model's weights too");
}

/// The tensor file or index that transformers would load, by its plain name.
std::string weights_in(const Source& source, const std::string& folder, bool has_manifest) {
  // What Cairn writes has the usual names, and its config.json may have been edited since.
  const std::optional<std::string> named = has_manifest ? std::nullopt : named_weights(source, folder);
  if (!named) return folder + (has_tensor_file(source, folder + kSingleFile) ? kSingleFile : kIndexFile);
  if (has_tensor_file(source, *named)) return *named;
  throw Error(CAIRN_INVALID, source.path(*named) + " is missing, though `transformers_weights` in config.json names " +
                                 "it; download it too, or remove that key to use " + kSingleFile);
}

WholeTensorFolder open_weights(Host host, const Source& source, const std::string& weights) {
  if (!is_weights_index(weights)) return {weights, TensorFile(open_tensor_file(host, source, weights))};
  const std::string& index = weights;
  const auto open_shard = [host, source, index](const std::string& name) {
    if (std::unique_ptr<Decoder> shard = open_tensor_file(host, source, name)) return shard;
    throw Error(CAIRN_DAMAGED, "the shard " + source.path(name) + " is missing, though " + index +
                                   " lists it; download or copy the folder again");
  };
  return {source.path(index), read_weight_map(source, index), open_shard};
}

}  // namespace

Folders find_folders(const Source& source) {
  if (has_weights(source, "") || named_weights(source, "")) return {{kOnlyModel, ""}};
  if (has_pickle(source) || source.find(kConfigFile)) return {};

  // Weights that are links to elsewhere are not listed until they have been read, so each folder is asked.
  std::set<std::string> subfolders;
  for (const std::string& file : source.list()) {
    const size_t slash = file.find('/');
    if (slash != std::string::npos) subfolders.insert(file.substr(0, slash));
  }
  Folders folders;
  for (const std::string& name : subfolders) {
    if (has_weights(source, name + "/")) folders.emplace(name, name + "/");
  }
  // An export has subfolders only for several models. With one, the user named the wrong folder.
  return folders.size() > 1 ? folders : Folders{};
}

bool looks_like_model_folder(const Source& source) {
  return source.find(kConfigFile) || has_pickle(source) || !find_folders(source).empty();
}

Reader::Reader(Host host, const Open& open) : host_(host), source_(open.source()), catalog_(open.catalog()) {
  const Folders folders = catalog_ ? folders_of(*catalog_) : find_folders(source_);
  if (!catalog_ && folders.empty()) explain_missing_weights(source_);
  std::set<std::string> weight_files;
  for (const auto& [model, folder] : folders) {
    if (!catalog_) refuse_quantized(source_, folder);
    const std::string weights = weights_in(source_, folder, catalog_.has_value());
    weight_files.merge(models_.emplace(model, open_weights(host, source_, weights)).first->second.file_names());
    weight_files.insert(weights);
    if (is_weights_index(weights)) indexes_.emplace(model, weights);
  }
  if (catalog_) {
    find_unlisted_tensors();
  } else {
    add_tensors(open);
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

std::vector<EmbeddedAttachment> Reader::embedded_attachments() const {
  for (const auto& [model, index] : indexes_) warn_of_index_metadata(host_, source_, index);
  std::vector<EmbeddedAttachment> attachments;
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
