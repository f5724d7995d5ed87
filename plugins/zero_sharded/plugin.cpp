// Each rank writes only slices that it holds, so no tensor data passes between ranks.

#include "cairn/plugin.hpp"

#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include "resumable/frozen.h"
#include "resumable/training_state.h"
#include "shards/shards.h"
#include "zero_sharded/layout.h"
#include "zero_sharded/reader.h"

namespace cairn::plugin::zero_sharded {
namespace {

DescribeItem item_describer(const Catalog& catalog) {
  return with_tied_names(catalog,
                         [catalog](const Item& item) { return slice_entry(catalog[item.tensor], item.slice); });
}

class ZeroSharded {
 public:
  static constexpr Info kInfo{.name = "zero_sharded",
                              .version = CAIRN_VERSION,
                              .description = "Each rank's own slices in safetensors files, replicated ones once",
                              .resumable = true};
  static constexpr std::array kOptions = WriterOptions::kDeclared;

  ZeroSharded(Host host, const Options& options) : host_(host), options_(host, options) {}

  void plan(const Plan& plan) const {
    const DescribeItem describe = item_describer(plan.catalog());
    for (auto& [stem, items] : own_items(plan.catalog(), plan.rank())) {
      std::vector<Shard> shards =
          cut_into_shards(take_frozen(plan.catalog(), items), describe, options_.max_shard_size);
      std::ranges::move(cut_into_shards(std::move(items), describe, options_.max_shard_size),
                        std::back_inserter(shards));
      for (size_t i = 0; i < shards.size(); ++i) {
        shards[i].file = shard_file(stem, plan.rank(), i);
        plan_shard(plan, shards[i]);
      }
    }
  }

  void save(const Save& save) const { write_shards(save, item_describer(save.catalog()), options_.create_file); }

  void finalize(const Finalize& finalize) const {
    const Catalog catalog = finalize.catalog();
    const std::vector<uint64_t> tensors = stored_tensors(catalog);
    const std::vector<ReplicaChoice> choices = choose_replicas(catalog, tensors);
    std::map<std::string, ReplicaChoices> by_model;
    for (const uint64_t i : tensors) by_model[catalog[i].model][catalog[i].key] = choices[i];
    for (const auto& [model, own] : by_model) finalize.sink().write(index_file(model), encode_index(own));
  }

  Reader open(const Open& open) const { return {host_, open.source(), required_catalog(open)}; }

 private:
  std::vector<ReplicaChoice> choose_replicas(const Catalog& catalog, std::span<const uint64_t> tensors) const {
    return options_.first_replica_only ? std::vector<ReplicaChoice>(catalog.size(), 0)
                                       : balanced_choices(catalog, tensors);
  }

  /// The items that `rank` writes, by file stem.
  std::map<std::string, std::vector<Item>> own_items(const Catalog& catalog, uint32_t rank) const {
    const std::vector<uint64_t> tensors = stored_tensors(catalog);
    const std::vector<ReplicaChoice> choices = choose_replicas(catalog, tensors);
    std::map<std::string, std::vector<Item>> items;
    for (const uint64_t i : tensors) {
      const Tensor& tensor = catalog[i];
      const Part* held = tensor.held;
      if (held == nullptr || held->slice.begin == held->slice.end || writer_of(*held, choices[i]) != rank) continue;
      items[file_stem(tensor)].push_back({i, tensor.dtype, Slice::from_abi(held->slice, tensor.dimensions)});
    }
    return items;
  }

  Host host_;
  WriterOptions options_;
};

}  // namespace
}  // namespace cairn::plugin::zero_sharded

CAIRN_EXPORT_PLUGIN(cairn::plugin::zero_sharded::ZeroSharded)
