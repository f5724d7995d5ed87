// How a checkpoint comes to exist and ceases to, so that a crash at any point leaves it whole or absent.
#pragma once

#include <optional>

#include "checkpoint/manifest.h"

namespace cairn {

/// A hidden folder beside the checkpoints, to write one in. `token` makes it unique.
Path staging_path(const Path& parent, const std::string& token);

/// Turns a staging folder, whose files are durable, into the checkpoint `destination`, in place of any
/// that is there. Fills in the manifest's name, time, size and hash.
void commit(Storage& storage, const Path& staging, Manifest& manifest, const Path& destination);

/// Deletes a checkpoint, having first renamed it out of sight.
void discard(Storage& storage, const Path& checkpoint);

/// Removes the staging folder of a save that failed. A further failure is only logged.
void abandon(Storage& storage, const Path& staging);

/// Renames a folder to NAME.SUFFIX, with a number added if that is taken, and gives the new path.
Path set_aside(Storage& storage, const Path& folder, const std::string& suffix);

/// Completes or undoes the replacing of one checkpoint, if a crash cut that short.
void recover_replacement(Storage& storage, const Path& destination);
/// Does so for all in `parent`, and then removes what crashes left there. Nobody may be writing to it.
void recover_folder(Storage& storage, const Path& parent);

}  // namespace cairn
