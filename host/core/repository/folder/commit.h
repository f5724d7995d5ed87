// The folder's commit protocol: how a checkpoint comes to exist and ceases to, so that a crash at any point leaves it
// whole or absent. Every change that a reader can see is one rename, and is synced before anything depends on it.
#pragma once

#include "manifest/manifest.h"
#include "store/file_system.h"

namespace cairn {

/// Renames within a folder, and syncs that. After a failure it takes the rename back, which would else seem durable.
void rename_durably(FileSystem& disk, const Path& from, const Path& to);

/// Turns a staging folder, whose files are durable, into the checkpoint `destination`, in place of any that is there.
/// Finishes the manifest. A failure leaves what was there.
void commit_folder(FileSystem& disk, const Path& staging, Manifest& manifest, const Path& destination);

/// Completes or undoes the replacing of one checkpoint, if a crash cut that short.
void recover_replacement(FileSystem& disk, const Path& destination);

/// Deletes a checkpoint, having first renamed it out of sight.
void discard(FileSystem& disk, const Path& checkpoint);

/// Renames a folder to NAME.SUFFIX, and gives that.
Path set_aside(FileSystem& disk, const Path& folder, const std::string& suffix);

}  // namespace cairn
