// Reads Hugging Face folders, whether Cairn wrote them or not.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cairn/plugin/host.hpp"
#include "cairn/plugin/loading.hpp"
#include "common/whole_tensors.h"

namespace cairn::plugin::hf_export {

/// Whether Reader can read this folder, or can say what is wrong with it.
bool looks_like_model_folder(const Source& source);

class Reader {
 public:
  Reader(Host host, const Open& open);

  void read(Requests requests);

 private:
  void add_tensors(const Open& open);

  Host host_;
  std::optional<Catalog> catalog_;
  std::map<std::string, WholeTensorFolder> models_;
  std::vector<WholeTensorFolder::Found> added_;  // by index, where there is no catalog
};

}  // namespace cairn::plugin::hf_export
