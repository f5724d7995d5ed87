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

/// A slice under its tensor's key, with one note that says where in the tensor it belongs.
Entry slice_entry(const Tensor& tensor, const Slice& slice);

/// A tensor's turn picks, for every one of its parts, the replica that writes it. One number a tensor
/// is enough for a reader to find any part's file, however many ranks there are.
using Turn = uint32_t;

uint32_t writer_of(const Part& part, Turn turn);

/// By tensor. They spread the bytes over the replicas, and follow from facts that every rank shares.
std::vector<Turn> balanced_turns(const Catalog& catalog, std::span<const uint64_t> tensors);

/// A model's index: {"replica": {KEY: TURN}}.
using Turns = std::map<std::string, Turn>;

std::string encode_index(const Turns& turns);
Turns read_index(const Source& source, const std::string& index);

}  // namespace cairn::plugin::zero_sharded
