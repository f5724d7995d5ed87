// Reads Hugging Face folders, whether Cairn wrote them or not.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cairn/plugin/host.hpp"
#include "cairn/plugin/loading.hpp"
#include "hf_export/layout.h"
#include "model_folder/whole_tensors.h"

namespace cairn::plugin::hf_export {

/// Whether Reader can read this folder, or can say what is wrong with it.
bool looks_like_model_folder(const Source& source);

/// Finds the models in a folder that has no manifest: the folder itself, or the subfolders of an export of several.
Folders find_folders(const Source& source);

class Reader {
 public:
  Reader(Host host, const Open& open);

  void read(Requests requests);
  std::vector<EmbeddedAttachment> embedded_attachments() const;

 private:
  void add_tensors(const Open& open);
  void find_unlisted_tensors();

  Host host_;
  Source source_;
  std::optional<Catalog> catalog_;
  std::map<std::string, WholeTensorFolder> models_;
  std::map<std::string, std::string> indexes_;      // by model, for those that have one
  std::vector<WholeTensorFolder::Location> added_;  // by index, where there is no catalog
};

}  // namespace cairn::plugin::hf_export
