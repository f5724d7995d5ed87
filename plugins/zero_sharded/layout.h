// What zero_sharded's writer and reader agree on. docs/formats.md has the layout.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "cairn/plugin/catalog.hpp"
#include "safetensors/safetensors.h"

namespace cairn::plugin::zero_sharded {

/// STEM-rankR-shardN.safetensors. A rank's shards count from 0 with no gaps.
std::string shard_file(const std::string& stem, uint32_t rank, size_t shard);

/// A slice under its tensor's key, with metadata that says where in the tensor it belongs.
Entry slice_entry(const Tensor& tensor, const Slice& slice);

/// Says which replica writes each part of a tensor: the one at this position in the part's list of replicas, modulo
/// the list's length. So one number for each tensor lets a reader find any part's file, however many ranks there are.
using ReplicaChoice = uint32_t;

uint32_t writer_of(const Part& part, ReplicaChoice choice);

/// A choice for each tensor of the catalog, so that the replicas write about equal shares. Every rank gets the same.
std::vector<ReplicaChoice> balanced_choices(const Catalog& catalog, std::span<const uint64_t> tensors);

/// A model's index: {"replica": {KEY: CHOICE}}.
using ReplicaChoices = std::map<std::string, ReplicaChoice>;

std::string encode_index(const ReplicaChoices& choices);
ReplicaChoices read_index(const Source& source, const std::string& index);

}  // namespace cairn::plugin::zero_sharded
