// How a checkpoint comes to exist and ceases to, so that a crash at any point leaves it whole or absent.
#pragma once

#include <functional>

#include "manifest/manifest.h"
#include "store/file_system.h"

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

/// Throws unless the files are there. The ranks wrote through handles and mounts of their own, which need not lead here
/// any more.
void require_files(FileSystem& disk, const Path& staging, const std::vector<FileRecord>& files);

/// Turns a staging folder, whose files are durable, into the checkpoint `destination`, in place of any
/// that is there. Fills in the manifest's name, time, size and hash. A failure leaves what was there.
void commit(FileSystem& disk, const Path& staging, Manifest& manifest, const Path& destination);

/// Completes or undoes the replacing of one checkpoint, if a crash cut that short.
void recover_replacement(FileSystem& disk, const Path& destination);

/// Deletes a checkpoint, having first renamed it out of sight.
void discard(FileSystem& disk, const Path& checkpoint);

/// NAME.SUFFIX, with a number added if that is taken.
Path unused_name(FileSystem& disk, const Path& folder, const std::string& suffix);

/// Renames a folder to its unused_name(), and gives that.
Path set_aside(FileSystem& disk, const Path& folder, const std::string& suffix);

/// For work that no checkpoint depends on: its failure is only logged.
void try_to(std::string_view what, const std::function<void()>& chore);

/// Tries to remove the staging folder of a save that failed.
void abandon(FileSystem& disk, const Path& staging);

}  // namespace cairn
