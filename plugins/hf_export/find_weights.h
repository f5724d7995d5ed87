// Which files of a folder are the weights, and of which models.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cairn/plugin/loading.hpp"
#include "hf_export/weights_name.h"
#include "model_folder/folder_contents.h"

namespace cairn::plugin::hf_export {

/// Whether Reader can read this source, or can say what is wrong with it.
bool looks_like_model_folder(const Source& source);

/// Finds the models in a source that has no manifest: the folder itself, or the subfolders of a pipeline or of an
/// export of several.
Folders find_folders(const Source& source);

struct FoundWeights {
  std::string model;
  std::string folder;
  std::string file;  ///< the tensor file or index, by its plain name and with the folder before it
  WeightsName name;  ///< what an export is to call it
  bool is_named_by_config = false;
};

/// The weights of each model that the catalog has, or without one, that the source has. It throws if there are none,
/// or if the user has to choose among several.
std::vector<FoundWeights> find_weights(const Source& source, const std::optional<Catalog>& catalog);

/// Names the parts of a pipeline that have weights, but are not among those found. It is empty if there are none.
std::string warning_of_unread_parts(const Source& source, const std::vector<FoundWeights>& found);

/// Whether a reader of a model's folder with these files would take `weights`, with no more said.
bool is_obvious_choice(const std::string& weights, const std::vector<std::string>& files);

}  // namespace cairn::plugin::hf_export
