#include "hf_export/reader.h"

#include <algorithm>
#include <array>

#include "hf_export/compression.h"
#include "hf_export/config_json.h"
#include "hf_export/layout.h"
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

/// With no manifest: the folder itself, or else the subfolders of an export of several models.
Folders find_folders(const Source& source) {
  if (has_weights(source, "")) return {{kOnlyModel, ""}};
  if (has_pickle(source) || source.find(kConfigFile)) return {};

  const std::vector<std::string> files = source.list();
  Folders folders;
  for (const std::string& file : files) {
    const size_t slash = file.find('/');
    if (slash == std::string::npos || file.starts_with('.')) continue;
    const std::string name = file.substr(slash + 1);
    // Such a folder holds checkpoints, and is not one itself.
    if (name == "cairn.json") return {};
    if (name == kIndexFile || plain_name(name) == kSingleFile) {
      folders.try_emplace(file.substr(0, slash), file.substr(0, slash + 1));
    }
  }
  // An export has subfolders only for several models. With one, the user named the wrong folder.
  return folders.size() > 1 ? folders : Folders{};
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

WholeTensorFolder open_folder(Host host, const Source& source, const std::string& folder) {
  // As in transformers, the single file wins over an index.
  const std::string single = folder + kSingleFile;
  if (std::unique_ptr<Decoder> file = open_tensor_file(host, source, single)) {
    return {single, TensorFile(std::move(file))};
  }
  const std::string index = folder + kIndexFile;
  const auto open_shard = [host, source, index](const std::string& name) {
    if (std::unique_ptr<Decoder> shard = open_tensor_file(host, source, name)) return shard;
    throw Error(CAIRN_DAMAGED, "the shard " + source.path(name) + " is missing, though " + index +
                                   " lists it; download or copy the folder again");
  };
  return {source.path(index), read_weight_map(source, index), open_shard};
}

}  // namespace

bool looks_like_model_folder(const Source& source) {
  return source.find(kConfigFile) || has_pickle(source) || !find_folders(source).empty();
}

Reader::Reader(Host host, const Open& open) : host_(host), catalog_(open.catalog()) {
  const Source source = open.source();
  const Folders folders = catalog_ ? folders_of(*catalog_) : find_folders(source);
  if (!catalog_ && folders.empty()) explain_missing_weights(source);
  for (const auto& [model, folder] : folders) {
    if (!catalog_) refuse_quantized(source, folder);
    models_.emplace(model, open_folder(host, source, folder));
  }
  if (!catalog_) add_tensors(open);
  report_side_files(open, folders);
}

void Reader::add_tensors(const Open& open) {
  for (auto& [model, folder] : models_) {
    for (const auto& [key, file] : folder.files()) {
      const StoredTensor& tensor = *added_.emplace_back(folder.find(key)).tensor;
      open.add_tensor(CAIRN_ROLE_WEIGHT, model, key, tensor.dtype, tensor.shape);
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
