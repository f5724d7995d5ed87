#include "torch_files/reader.h"

#include <algorithm>
#include <utility>

#include "cairn/model_files.hpp"
#include "json/json.h"
#include "model_folder/folder_contents.h"
#include "torch_files/contents.h"
#include "torch_files/saved_file.h"
#include "torch_files/tensor_reads.h"

namespace cairn::plugin::torch_files {
namespace {

/// What the same weights are called as safetensors.
std::string safetensors_name(const std::string& bin_file) {
  const UsualName usual = parse_usual_name(bin_file).value();
  return UsualName{usual.stem, usual.variant}.file();
}

Contents contents_of(const Saved& saved) try {
  return list_contents(saved, choose_weights(saved));
} catch (const Malformed& problem) {
  report_malformed(saved.path, problem);
}

}  // namespace

Reader::Reader(Host host, const Open& open) : host_(host), source_(open.source()) {
  if (open.catalog()) throw Error(CAIRN_INVALID, source_.path() + " has a manifest, so it is not PyTorch's own");
  const Saved saved = read_saved(host, source_, values_);
  Contents contents = contents_of(saved);
  if (!contents.warning.empty()) host.warn(contents.warning);
  json_ = std::move(contents.json);

  std::set<std::string> models;
  for (const NamedTensor& tensor : contents.tensors) {
    open.add_tensor(tensor.is_weight ? CAIRN_ROLE_WEIGHT : CAIRN_ROLE_OTHER, tensor.model, tensor.name,
                    tensor.stored->dtype, tensor.stored->shape);
    tensors_.push_back(tensor.stored);
    if (tensor.is_weight) models.insert(tensor.model);
  }
  add_side_files(open, saved, models);
}

void Reader::add_side_files(const Open& open, const Saved& saved, const std::set<std::string>& models) {
  Folders folders;
  for (const BinWeights& weights : saved.usual_weights) {
    if (!models.contains(weights.model)) continue;
    folders.emplace(weights.model, weights.folder);
    const std::string name = safetensors_name(weights.name);
    if (name == "model.safetensors") continue;
    weights_names_.push_back({weights.model, kWeightsNameAttachment, json_file({{"weights", json_string(name)}})});
  }
  // Without a config, what lies beside a training checkpoint is no part of a model.
  if (folders.empty() && models.contains(kDefaultModel) && std::ranges::count(source_.list(), "config.json") > 0) {
    folders.emplace(kDefaultModel, "");
  }
  if (!folders.empty()) report_side_files(open, folders, saved.files);
}

void Reader::read(Requests requests) {
  Unverified unverified = read_tensors(host_, source_, tensors_, requests);
  warn_if_unchecked(requests);
  if (is_deferring_) return deferred_.merge(unverified);
  verify(host_, source_, unverified);
}

void Reader::warn_if_unchecked(Requests requests) {
  const auto lacks_crc = [](const Chunk& chunk) { return chunk.view.storage != nullptr && !chunk.view.storage->crc; };
  for (const Request* request : requests) {
    const std::vector<Chunk>& chunks = tensors_.at(request->tensor)->chunks;
    const auto chunk = std::ranges::find_if(chunks, lacks_crc);
    if (chunk == chunks.end() || std::exchange(has_warned_, true)) continue;
    host_.warn(source_.path(chunk->view.storage->file) + " was saved without CRCs, so damage to it cannot be noticed");
  }
}

void Reader::finish_checks() {
  is_deferring_ = false;
  verify(host_, source_, std::exchange(deferred_, {}));
}

}  // namespace cairn::plugin::torch_files
