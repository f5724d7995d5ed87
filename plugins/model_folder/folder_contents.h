// What a model folder holds besides its tensors, and which plugin reads it.
#pragma once

#include <map>
#include <set>
#include <string>

#include "cairn/plugin/loading.hpp"

namespace cairn::plugin {

/// From each model to what its files' names start with: nothing for the folder itself, else "MODEL/".
using Folders = std::map<std::string, std::string>;

/// Whether the folder's weights are safetensors, which makes it hf_export's and no other plugin's. docs/exports.md has
/// the order of the rules.
bool has_safetensors_weights(const Source& source);

/// Whether it is laid out as an export of several models. Those are its weights even if a variant, an adapter or the
/// like lies beside them, as they were before Cairn read such files.
bool has_several_models(const Source& source);

/// For a source that lacks the variant that the user chose. Throws if that is the name of a subfolder.
void refuse_subfolder_as_variant(const Source& source);

/// Tells the host of the side files in these folders, and of a pipeline's own files. `weight_files` are those that are
/// read, by their plain names. Other variants and formats of them are no side files.
void report_side_files(const Open& open, const Folders& folders, const std::set<std::string>& weight_files);

}  // namespace cairn::plugin
