// Finds PyTorch's files in a source, and reads them as one nested value.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "cairn/plugin/host.hpp"
#include "torch_files/bin_folders.h"
#include "torch_files/value.h"

namespace cairn::plugin::torch_files {

struct Saved {
  enum class Top : uint8_t {
    value,  ///< what one call saved
    files,  ///< a dict with a member for each file
    parts   ///< a dict with a member for each model of a pipeline
  };

  const Value* root = nullptr;  ///< Values::check_walk has passed it
  Top top = Top::value;
  std::string path;  ///< for messages
  std::string key;   ///< what the user wrote after "#", unless that chose a variant
  std::set<std::string> files;
  std::vector<BinWeights> usual_weights;  ///< those files that have the usual names of a model's weights
};

/// Whether read_saved can read the source, or explain why not.
bool is_saved_by_pytorch(const Source& source);

Saved read_saved(Host host, const Source& source, Values& values);

}  // namespace cairn::plugin::torch_files
