// Model folders and pipelines whose weights are .bin files, such as pytorch_model.bin.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "cairn/plugin/files.hpp"
#include "torch_files/value.h"

namespace cairn::plugin::torch_files {

inline constexpr const char* kDefaultModel = "default";

struct BinWeights {
  std::string model;
  std::string folder;  ///< empty, or "PART/" in a pipeline
  std::string name;    ///< of the single file or the index, in that folder
};

/// Whether it is the index of some .bin files.
bool is_bin_index(const std::string& file);

bool has_bin_weights(const Source& source);

/// The folder's own weights, or else those of a pipeline's parts, in the variant that the user chose as the part.
std::vector<BinWeights> find_bin_weights(const Source& source);

/// The tensors of all the shards that `index` lists, as one state dict. Adds the shards to `files`.
Value& read_bin_shards(const Source& source, const std::string& index, Values& values, std::set<std::string>& files);

}  // namespace cairn::plugin::torch_files
