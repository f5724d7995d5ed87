// Divides a plugin's items among safetensors files (shards) in `plan`, and writes those files in `save`.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cairn/plugin/options.hpp"
#include "cairn/plugin/saving.hpp"
#include "safetensors/safetensors.h"

namespace cairn::plugin {

inline constexpr cairn_option kMaxShardSizeOption = size_option(
    "max_shard_size", "5GB", "The most that a file may take, unless it holds one tensor that does not fit", 1);

/// One safetensors file.
struct Shard {
  std::string file;
  std::vector<Item> items;
};

/// How an item appears in its file's header.
using DescribeItem = std::function<Entry(const Item&)>;

/// Cuts items, in order, into shards that are not yet named. Only a file of one item can be larger than
/// `max_size`, header included. Within a shard, wider elements come first, which aligns every tensor.
std::vector<Shard> cut_into_shards(std::vector<Item> items, const DescribeItem& describe, uint64_t max_size);

/// Names the shards as in STEM-00001-of-00003.safetensors.
void number_shards(std::vector<Shard>& shards, const std::string& stem);

/// Adds a shard's items to the plan, labelled with its file.
void plan_shard(const Plan& plan, const Shard& shard);

/// A safetensors file that is about to be written.
struct PlainFile {
  std::string name;
  std::string model;  ///< the model whose tensors it holds
  uint64_t header_size = 0;
  std::vector<Entry> entries;

  uint64_t size() const;
};

using CreateFile = std::function<std::unique_ptr<Encoder>(const Save&, const PlainFile&)>;

std::unique_ptr<Encoder> create_plain_file(const Save& save, const PlainFile& file);

using MetadataByModel = std::map<std::string, Metadata>;

/// Writes the shards that plan_shard added. Each header gets its model's `metadata`.
void write_shards(const Save& save, const DescribeItem& describe, const CreateFile& create = create_plain_file,
                  const MetadataByModel& metadata = {});

}  // namespace cairn::plugin
