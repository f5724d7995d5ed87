// All that a checkpoint holds: its tensors by name, and the rest in the JSON of docs/formats.md.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "torch_files/weights.h"

namespace cairn::plugin::torch_files {

struct NamedTensor : TensorName {
  bool is_weight;
  StoredTensor* stored;
};

struct Contents {
  std::vector<NamedTensor> tensors;
  std::string json;     ///< empty if there are only weights
  std::string warning;  ///< names the values that are opaque; empty if there are none
};

Contents list_contents(const Saved& saved, const std::map<Place, TensorName>& weights);

}  // namespace cairn::plugin::torch_files
