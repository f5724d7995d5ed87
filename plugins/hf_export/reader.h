// Reads Hugging Face folders, whether Cairn wrote them or not.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cairn/plugin/host.hpp"
#include "cairn/plugin/loading.hpp"
#include "hf_export/find_weights.h"
#include "model_folder/whole_tensors.h"

namespace cairn::plugin::hf_export {

class Reader {
 public:
  Reader(Host host, const Open& open);

  void read(Requests requests);
  std::vector<EmbeddedAttachment> embedded_attachments() const;

 private:
  void add_tensors(const Open& open);
  void find_unlisted_tensors();
  bool must_state_name(const FoundWeights& weights) const;

  Host host_;
  Source source_;
  std::optional<Catalog> catalog_;
  std::vector<FoundWeights> found_;
  std::map<std::string, WholeTensorFolder> models_;
  std::vector<WholeTensorFolder::Location> added_;  // by index, where there is no catalog
};

}  // namespace cairn::plugin::hf_export
