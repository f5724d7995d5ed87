// What a user has put in a checkpoint's folder, such as .git or a model card, outlives the checkpoint.
#pragma once

#include <functional>

#include "manifest/manifest.h"

namespace cairn {

/// A folder, and not a link to one.
bool is_real_folder(Store& store, const Path& path);

/// Gives an empty manifest if the checkpoint's is missing or damaged, so that every file counts as the user's.
Manifest manifest_if_sound(Store& store, const Path& checkpoint);

/// Whether `name` is in the folder, and is not what Cairn wrote there.
bool has_users_file(Store& store, const Path& checkpoint, const std::string& name);
/// All that Cairn did not write in the checkpoint: what the manifest does not list, files of another size, and side
/// files that were edited. A folder that is all the user's counts as one.
std::vector<std::string> find_users_files(Store& store, const Path& checkpoint);
std::vector<std::string> find_users_files(Store& store, const Path& checkpoint, const Manifest& manifest);

/// Goes by the mode of its folder, and of those within it. A folder of the user's counts too, since it could not be
/// moved out, but not what is inside that.
bool is_write_protected(Store& store, const Path& checkpoint, const std::vector<std::string>& users_files);

/// Whether a user's file must take another name in a new checkpoint: its own is taken there, or a loader would take
/// it for the weights.
bool clashes(const Path& file, const std::function<bool(const Path&)>& is_taken);
void warn_of_clash(const Path& file, const Path& kept);

/// A model card that the user wrote for the destination means more to them than the source's, which leaves the draft.
void yield_to_model_card(Store& store, const Path& destination, const Path& draft, Manifest& manifest);

/// Whether deleting `copy` loses nothing, since `original` is the same checkpoint and is sound. It reads every byte.
bool is_spare_copy(Store& store, const Path& copy, const Summary& summary, const Path& original);

}  // namespace cairn
