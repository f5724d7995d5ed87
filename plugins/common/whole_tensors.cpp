#include "common/whole_tensors.h"

#include <utility>

#include "common/read_batch.h"

namespace cairn::plugin {

Entry whole_entry(const Catalog& catalog, const Item& item) {
  return {.key = catalog[item.tensor].key, .dtype = item.dtype, .shape = item.slice.extent};
}

WholeTensorFolder::WholeTensorFolder(std::string index, WeightMap files, OpenFile open)
    : index_(std::move(index)), files_(std::move(files)), open_(std::move(open)) {}

WholeTensorFolder::WholeTensorFolder(const std::string& name, TensorFile only) : index_(only.decoder().path()) {
  for (const auto& [key, tensor] : only.tensors()) files_.emplace(key, name);
  opened_.emplace(name, std::move(only));
}

WholeTensorFolder::Found WholeTensorFolder::find(const std::string& key) {
  const TensorFile& file = file_of(key);
  return {&file, &file.at(key)};
}

WholeTensorFolder::Found WholeTensorFolder::find(const Tensor& tensor) {
  const TensorFile& file = file_of(tensor.key);
  return {&file, &file.at(tensor.key, tensor.dtype, shape_of(tensor))};
}

const TensorFile& WholeTensorFolder::file_of(const std::string& key) {
  const auto listed = files_.find(key);
  if (listed == files_.end()) {
    throw Error(CAIRN_DAMAGED, index_ + " does not list the tensor '" + key + "'; use another checkpoint");
  }
  const std::string& name = listed->second;
  if (const auto opened = opened_.find(name); opened != opened_.end()) return opened->second;
  TensorFile file(open_(name));
  // The limits are for one header, and a folder may have any number of them, each compressed to next to nothing.
  file.keep_only([&](const std::string& held) { return files_.contains(held) && files_.at(held) == name; });
  return opened_.emplace(name, std::move(file)).first->second;
}

void read_whole_tensors(Host host, Requests requests, const std::function<WholeTensorFolder::Found(uint64_t)>& find) {
  ReadBatch batch(host);
  for (const Request* request : requests) {
    const auto [file, tensor] = find(request->tensor);
    const StoredSlice whole{Slice::whole(tensor->shape), &file->decoder(), tensor->offset};
    batch.add("a tensor in " + file->decoder().path(), tensor->dtype,
              Slice::from_abi(request->slice, tensor->shape.size()), request->destination, {&whole, 1});
  }
  batch.finish();
}

}  // namespace cairn::plugin
