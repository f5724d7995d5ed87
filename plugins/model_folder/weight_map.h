// Hugging Face's index of a sharded model: {"metadata": {"total_size": N}, "weight_map": {KEY: FILE}}.
#pragma once

#include <map>
#include <span>
#include <string>

#include "cairn/plugin/catalog.hpp"
#include "shards/shards.h"

namespace cairn::plugin {

/// From each tensor's key to its file, relative to the checkpoint.
using WeightMap = std::map<std::string, std::string>;

/// The text of an index that lies in the same folder as the shards.
std::string encode_weight_map(const Catalog& catalog, std::span<const Shard> shards);

/// Refuses an index that names a file outside its own folder.
WeightMap read_weight_map(const Source& source, const std::string& index);

}  // namespace cairn::plugin
