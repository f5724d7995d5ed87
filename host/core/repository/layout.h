// The names in a run folder, besides those of streams and checkpoints. docs/formats.md describes them.
#pragma once

#include <functional>

#include "store/store.h"

namespace cairn {

/// How the names of the hidden folders beside the checkpoints begin.
inline constexpr std::string_view kStagingPrefix = ".cairn-staging-";
inline constexpr std::string_view kReplacedPrefix = ".cairn-replaced-";
inline constexpr std::string_view kTrashPrefix = ".cairn-trash-";

/// A folder to write a checkpoint in. `token` makes it unique.
Path staging_path(const Path& parent, const std::string& token);
/// Where a checkpoint waits while another takes its name.
Path replaced_path(const Path& destination);
/// A new name for something that is to be deleted.
Path trash_path(const Path& parent);

/// PATH.SUFFIX, with a number added if that is taken.
Path unused_name(const Path& path, const std::string& suffix, const std::function<bool(const Path&)>& is_taken);
Path unused_name(Store& store, const Path& path, const std::string& suffix);

/// Where nothing can be renamed, the checkpoints that want one name get NAME, NAME.v2, NAME.v3 and so on.
std::string numbered_name(const std::string& name, int number);
std::string name_without_number(const std::string& name);
bool is_name_or_numbered(const std::string& candidate, const std::string& name);

/// Whether a folder of this name is neither a stream nor a checkpoint.
bool is_hidden_name(const std::string& name);
/// Whether it has a number in it, as the names in a series of checkpoints do.
bool is_numbered_name(const std::string& name);

}  // namespace cairn
