// What the two resumable formats share.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cairn/plugin/loading.hpp"
#include "common/safetensors.h"

namespace cairn::plugin {

/// How the names of the files that may hold a tensor start: MODEL/model, MODEL/optim or MODEL/extra.
/// Keeping these apart lets weights load without touching optimizer state.
std::string file_stem(const Tensor& tensor);

/// MODEL/index.json.
std::string index_file(const std::string& model);

/// The tensors that have data of their own, in order. Throws for one that safetensors cannot hold.
std::vector<uint64_t> stored_tensors(const Catalog& catalog);

/// Throws for a folder with no manifest: the tensor files alone cannot resume a run.
Catalog required_catalog(const Open& open);

/// Tied tensors are stored once, so a reader with no manifest needs their other names.
class Ties {
 public:
  explicit Ties(const Catalog& catalog);

  /// Notes "tied:OTHER" = KEY for each other key that `tensor` has.
  void note(uint64_t tensor, Entry& entry) const;

 private:
  std::multimap<uint64_t, std::string> other_keys_;
};

}  // namespace cairn::plugin
