// Whole tensors, each written once, with an index for each model. docs/formats.md has the layout.

#include "cairn/plugin.hpp"

#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include "compression/compression.h"
#include "model_folder/whole_tensors.h"
#include "resumable/frozen.h"
#include "resumable/training_state.h"
#include "shards/shards.h"

namespace cairn::plugin {
namespace {

/// Narrows sets of holders to the first data-parallel replica, for writers = "rank0".
class FirstReplica {
 public:
  explicit FirstReplica(const Catalog& catalog) : catalog_(catalog) {
    for (uint32_t rank = 0; rank < catalog.world_size(); ++rank) {
      if (includes(rank)) all_.push_back(rank);
    }
  }

  /// The holders that are in the first replica. If none is, this gives all its ranks, and the host gathers the tensor.
  cairn_ranks among(const cairn_ranks& holders) {
    const auto [found, is_new] = narrowed_.try_emplace(holders.id);
    if (is_new) {
      std::ranges::copy_if(members(holders), std::back_inserter(found->second),
                           [&](uint32_t r) { return includes(r); });
    }
    if (found->second.empty()) return {all_.data(), static_cast<uint32_t>(all_.size()), kAllId};
    return {found->second.data(), static_cast<uint32_t>(found->second.size()), holders.id};
  }

 private:
  static constexpr uint32_t kAllId = UINT32_MAX;

  bool includes(uint32_t rank) const {
    return catalog_.coordinates(rank).data == 0 && catalog_.coordinates(rank).sharding == 0;
  }

  Catalog catalog_;
  std::vector<uint32_t> all_;
  std::map<uint32_t, std::vector<uint32_t>> narrowed_;  // by the id of the holders
};

DescribeItem item_describer(const Catalog& catalog) {
  return with_tied_names(catalog, [catalog](const Item& item) { return whole_tensor_entry(catalog, item); });
}

class Reader {
 public:
  Reader(Host host, Source source, Catalog catalog) : host_(host), source_(source), catalog_(catalog) {}

  void read(Requests requests) {
    read_whole_tensors(host_, requests, [&](uint64_t i) { return folder(catalog_[i].model).find(catalog_[i]); });
  }

 private:
  WholeTensorFolder& folder(const std::string& model) {
    if (const auto found = folders_.find(model); found != folders_.end()) return found->second;
    const std::string index = index_file(model);
    const auto open = [host = host_, source = source_](const std::string& name) {
      if (std::unique_ptr<Decoder> file = open_tensor_file(host, source, name)) return file;
      throw Error(CAIRN_DAMAGED, source.path(name) + " is missing; restore it, or use another checkpoint");
    };
    return folders_.try_emplace(model, source_.path(index), read_weight_map(source_, index), open).first->second;
  }

  Host host_;
  Source source_;
  Catalog catalog_;
  std::map<std::string, WholeTensorFolder> folders_;
};

class DdpFull {
 public:
  static constexpr Info kInfo{.name = "ddp_full",
                              .version = CAIRN_VERSION,
                              .description = "Whole tensors in safetensors files, each written once",
                              .resumable = true};
  static constexpr std::array kOptions = WriterOptions::kDeclared;

  DdpFull(Host host, const Options& options) : host_(host), options_(host, options) {}

  void plan(const Plan& plan) const {
    const Layout layout = lay_out(plan.catalog());
    for (const auto& [model, shards] : layout.shards) {
      for (const Shard& shard : shards) {
        if (layout.writers[shard.items.front().tensor] == plan.rank()) plan_shard(plan, shard);
      }
    }
  }

  void save(const Save& save) const { write_shards(save, item_describer(save.catalog()), options_.create_file); }

  void finalize(const Finalize& finalize) const {
    const Layout layout = lay_out(finalize.catalog());
    for (const auto& [model, shards] : layout.shards) {
      finalize.sink().write(index_file(model), encode_weight_map(finalize.catalog(), shards));
    }
  }

  Reader open(const Open& open) const { return {host_, open.source(), required_catalog(open)}; }

 private:
  /// The whole checkpoint. It follows from the catalog alone, so ranks need not tell rank 0 what they wrote.
  struct Layout {
    std::vector<uint32_t> writers;                     // by tensor
    std::map<std::string, std::vector<Shard>> shards;  // by model
  };

  std::vector<uint32_t> choose_writers(const Catalog& catalog, std::span<const uint64_t> tensors) const {
    FirstReplica first_replica(catalog);
    std::vector<WriteJob> jobs;
    jobs.reserve(tensors.size());
    for (const uint64_t i : tensors) {
      const cairn_ranks& holders = catalog[i].holders;
      jobs.push_back(
          {Item::whole(catalog, i).byte_count(), options_.first_replica_only ? first_replica.among(holders) : holders});
    }
    const std::vector<uint32_t> chosen = balance_frozen_apart(catalog, tensors, jobs);
    std::vector<uint32_t> writers(catalog.size());
    for (size_t i = 0; i < chosen.size(); ++i) writers[tensors[i]] = chosen[i];
    return writers;
  }

  Layout lay_out(const Catalog& catalog) const {
    const std::vector<uint64_t> tensors = stored_tensors(catalog);
    Layout layout{.writers = choose_writers(catalog, tensors)};
    std::map<std::string, std::map<uint32_t, std::vector<Item>>> items;  // by file stem and writer
    for (const uint64_t i : tensors) items[file_stem(catalog[i])][layout.writers[i]].push_back(Item::whole(catalog, i));

    const DescribeItem describe = item_describer(catalog);
    for (auto& [stem, by_writer] : items) {
      std::vector<Shard> shards;
      const auto add_shards = [&](std::vector<Item> own) {
        std::ranges::move(cut_into_shards(std::move(own), describe, options_.max_shard_size),
                          std::back_inserter(shards));
      };
      for (auto& [writer, own] : by_writer) add_shards(take_frozen(catalog, own));
      for (auto& [writer, own] : by_writer) add_shards(std::move(own));
      number_shards(shards, stem);
      const char* model = catalog[shards.front().items.front().tensor].model;
      std::ranges::move(shards, std::back_inserter(layout.shards[model]));
    }
    return layout;
  }

  Host host_;
  WriterOptions options_;
};

}  // namespace
}  // namespace cairn::plugin

CAIRN_EXPORT_PLUGIN(cairn::plugin::DdpFull)
