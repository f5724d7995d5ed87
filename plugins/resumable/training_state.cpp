#include "resumable/training_state.h"

#include <map>
#include <utility>

#include "compression/compression.h"

namespace cairn::plugin {
namespace {

/// For what planes do not split, such as headers and integers. Higher levels are slower, and gain little.
constexpr int kZstdLevel = 1;

}  // namespace

WriterOptions::WriterOptions(Host host, const Options& options)
    : max_shard_size(options.size("max_shard_size")),
      first_replica_only(options.text("writers") == "rank0"),
      create_file(compressed_files(host, options.text("compression"), kZstdLevel)) {}

std::string file_stem(const Tensor& tensor) {
  const std::string model = tensor.model;
  switch (tensor.role) {
    case CAIRN_ROLE_WEIGHT:
    case CAIRN_ROLE_BUFFER:
      return model + "/model";
    case CAIRN_ROLE_MASTER:
    case CAIRN_ROLE_SLOT:
      return model + "/optim";
    default:
      return model + "/extra";
  }
}

std::string index_file(const std::string& model) { return model + "/index.json"; }

std::vector<uint64_t> stored_tensors(const Catalog& catalog) {
  std::vector<uint64_t> stored;
  for (uint64_t index = 0; index < catalog.size(); ++index) {
    const Tensor& tensor = catalog[index];
    if (is_tied(tensor)) continue;
    check_storable(tensor.key, tensor.dtype, tensor.dimensions);
    stored.push_back(index);
  }
  return stored;
}

Catalog required_catalog(const Open& open) {
  if (const std::optional<Catalog> catalog = open.catalog()) return *catalog;
  throw Error(CAIRN_INVALID, open.source().path() + " has no cairn.json; name a whole checkpoint's folder");
}

DescribeItem with_tied_names(const Catalog& catalog, DescribeItem describe) {
  std::multimap<uint64_t, std::string> other_keys;
  for (uint64_t index = 0; index < catalog.size(); ++index) {
    const Tensor& tensor = catalog[index];
    if (is_tied(tensor)) other_keys.emplace(tensor.tied_to, tensor.key);
  }
  return [describe = std::move(describe), other_keys = std::move(other_keys)](const Item& item) {
    Entry entry = describe(item);
    const auto [first, end] = other_keys.equal_range(item.tensor);
    for (auto tie = first; tie != end; ++tie) entry.metadata.emplace_back("tied:" + tie->second, entry.key);
    return entry;
  };
}

}  // namespace cairn::plugin
