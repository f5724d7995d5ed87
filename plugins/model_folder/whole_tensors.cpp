#include "model_folder/whole_tensors.h"

#include <algorithm>
#include <utility>

#include "shards/read_batch.h"

namespace cairn::plugin {
namespace {

bool have_equal_values(const WholeTensorFolder::Location& a, const WholeTensorFolder::Location& b) {
  if (a.tensor->dtype != b.tensor->dtype || a.tensor->shape != b.tensor->shape) return false;
  constexpr uint64_t kStep = uint64_t{8} << 20;
  const uint64_t size = static_cast<uint64_t>(element_count(a.tensor->shape)) * element_size(a.tensor->dtype);
  for (uint64_t done = 0; done < size; done += kStep) {
    const uint64_t count = std::min(kStep, size - done);
    if (a.file->decoder().bytes(a.tensor->offset + done, count) !=
        b.file->decoder().bytes(b.tensor->offset + done, count)) {
      return false;
    }
  }
  return true;
}

}  // namespace

Entry whole_tensor_entry(const Catalog& catalog, const Item& item) {
  return {.key = catalog[item.tensor].key, .dtype = item.dtype, .shape = item.slice.extent};
}

WholeTensorFolder::WholeTensorFolder(std::string index, WeightMap files, OpenFile open)
    : index_(std::move(index)), files_(std::move(files)), open_(std::move(open)) {}

WholeTensorFolder::WholeTensorFolder(const std::string& name, TensorFile only) : index_(only.decoder().path()) {
  for (const auto& [key, tensor] : only.tensors()) files_.emplace(key, name);
  opened_.emplace(name, std::move(only));
}

std::set<std::string> WholeTensorFolder::file_names() const {
  std::set<std::string> names;
  for (const auto& [key, name] : files_) names.insert(name);
  for (const auto& [name, file] : opened_) names.insert(name);
  return names;
}

void WholeTensorFolder::for_each_file(const std::function<void(const std::string&, const TensorFile&)>& visit) const {
  if (!open_) return visit(opened_.begin()->first, opened_.begin()->second);
  for (const std::string& name : file_names()) visit(name, TensorFile(open_(name)));
}

void WholeTensorFolder::add_unlisted_tensors() {
  if (!open_) return;
  uint64_t name_bytes = 0;
  for_each_file([&](const std::string& name, const TensorFile& file) {
    for (const auto& [key, tensor] : file.tensors()) {
      const auto [listed, is_new] = files_.try_emplace(key, name);
      if (is_new) name_bytes += key.size();
      if (files_.size() > kMaxEntries || name_bytes > kMaxJsonSize) {
        throw Error(CAIRN_DAMAGED, "the shards of " + index_ + " have more than the limit of " +
                                       std::to_string(kMaxEntries) +
                                       " tensors, or longer names than an index can hold");
      }
      if (listed->second == name || have_equal_values(find(key), {&file, &tensor})) continue;
      throw Error(CAIRN_INVALID,
                  "the tensor '" + key + "' is in both " + listed->second + " and " + file.decoder().path() +
                      " with different values; load the model in " +
                      "transformers and call save_pretrained on a new folder, which keeps the one it uses");
    }
    // If the file was opened for a comparison, that copy dropped the tensors that have just been added.
    opened_.erase(name);
  });
}

WholeTensorFolder::Location WholeTensorFolder::find(const std::string& key) {
  const TensorFile& file = file_of(key);
  return {&file, &file.at(key)};
}

WholeTensorFolder::Location WholeTensorFolder::find(const Tensor& tensor) {
  const std::string key = tensor.key;
  const TensorFile& file = file_of(key);
  return {&file, &file.at(key, tensor.dtype, shape_of(tensor))};
}

const TensorFile& WholeTensorFolder::file_of(const std::string& key) {
  const auto listed = files_.find(key);
  if (listed == files_.end()) {
    throw Error(CAIRN_DAMAGED, index_ + " does not list the tensor '" + key + "'; use another checkpoint");
  }
  const std::string& name = listed->second;
  if (const auto opened = opened_.find(name); opened != opened_.end()) return opened->second;
  TensorFile file(open_(name));
  // The limits bound one header, but a small compressed folder can have any number of huge headers. So only the
  // tensors that the index assigns to this file stay in memory.
  file.keep_only([&](const std::string& held) {
    const auto assigned = files_.find(held);
    return assigned != files_.end() && assigned->second == name;
  });
  return opened_.emplace(name, std::move(file)).first->second;
}

void read_whole_tensors(Host host, Requests requests,
                        const std::function<WholeTensorFolder::Location(uint64_t)>& find) {
  ReadBatch batch(host);
  WholeTensorFolder::Location location{};
  for (size_t i = 0; i < requests.size(); ++i) {
    const Request* request = requests[i];
    if (i == 0 || request->tensor != requests[i - 1]->tensor) location = find(request->tensor);
    const auto [file, tensor] = location;
    const cairn_slice& slice = request->slice;
    // The usual request is a range of the whole tensor, and so of the file.
    if (std::ranges::equal(tensor->shape, std::span(slice.extent, tensor->shape.size()))) {
      const uint64_t width = element_size(tensor->dtype);
      batch.add_range(&file->decoder(), {tensor->offset + (static_cast<uint64_t>(slice.begin) * width),
                                         static_cast<uint64_t>(slice.end - slice.begin) * width, request->destination});
      continue;
    }
    const StoredSlice whole{Slice::whole(tensor->shape), &file->decoder(), tensor->offset};
    batch.add("a tensor in " + file->decoder().path(), tensor->dtype,
              Slice::from_abi(request->slice, tensor->shape.size()), request->destination, {&whole, 1});
  }
  batch.finish();
}

}  // namespace cairn::plugin
