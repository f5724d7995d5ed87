// Formats in which each tensor lies whole in one safetensors file, under its key.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "cairn/plugin/host.hpp"
#include "cairn/plugin/loading.hpp"
#include "cairn/plugin/saving.hpp"
#include "model_folder/weight_map.h"
#include "safetensors/safetensors.h"

namespace cairn::plugin {

Entry whole_tensor_entry(const Catalog& catalog, const Item& item);

/// A folder of such files. It reads a header only once a tensor in that file is asked for.
class WholeTensorFolder {
 public:
  using OpenFile = std::function<std::unique_ptr<Decoder>(const std::string& name)>;

  struct Location {
    const TensorFile* file;
    const StoredTensor* tensor;
  };

  /// `index` is the path of the file that `files` came from, for messages.
  WholeTensorFolder(std::string index, WeightMap files, OpenFile open);
  /// A folder of one file, whose own header serves as the index.
  WholeTensorFolder(const std::string& name, TensorFile only);

  const WeightMap& files() const { return files_; }
  std::set<std::string> file_names() const;

  /// Reads every header in turn, with all of its tensors and metadata.
  void for_each_file(const std::function<void(const std::string& name, const TensorFile&)>& visit) const;
  /// Adds the tensors that the files have and the index lacks, which transformers loads too. Throws if two files
  /// have one tensor with different values. What `find` gave before is no longer valid.
  void add_unlisted_tensors();

  Location find(const std::string& key);
  /// Finds a catalog's tensor, and checks its dtype and shape.
  Location find(const Tensor& tensor);

 private:
  const TensorFile& file_of(const std::string& key);

  std::string index_;
  WeightMap files_;
  OpenFile open_;
  std::map<std::string, TensorFile> opened_;
};

/// Fills requests; `find` takes a tensor's index.
void read_whole_tensors(Host host, Requests requests, const std::function<WholeTensorFolder::Location(uint64_t)>& find);

}  // namespace cairn::plugin
