// The small files that do in a bucket what renames and links do in a folder. They mean the same in a folder that a
// bucket has been copied to. docs/formats.md describes them.
#pragma once

#include <optional>

#include "store/store.h"

namespace cairn {

/// In a checkpoint's folder: it is being written or removed. Without a manifest, such a folder is no checkpoint.
inline constexpr std::string_view kClaimName = ".cairn-claim";
/// In a checkpoint's folder: it is set aside, for the reason that the file gives.
inline constexpr std::string_view kMarkName = ".cairn-mark";
/// What takes the manifest's place where a save was given up, so that nothing can be committed there late.
inline constexpr std::string_view kTombstone = "{\"tombstone\": \"This save was never committed.\"}\n";

/// `size` is that of the folder's manifest, which is read only if it could be one.
bool has_tombstone(Store& store, const Path& folder, uint64_t size);
/// For a folder that is no checkpoint: whether it is what a save or a removal has left.
bool is_unfinished(Store& store, const Path& folder);

/// Empty if the checkpoint has no mark.
std::string read_mark(Store& store, const Path& checkpoint);

/// The checkpoint that a file named `latest` or `best` stands for. Nothing if the path is no such file.
std::optional<Path> read_alias(Store& store, const Path& alias);

}  // namespace cairn
