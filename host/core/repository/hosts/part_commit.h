// A host's side of the commit protocol. First every host prepares: its draft is whole and durable, and has the
// manifest. Only then does any host commit, with one rename. So if a crash leaves a checkpoint committed on one host,
// the others can catch up, and if it leaves it committed on none, nobody was told of it.
#pragma once

#include "manifest/manifest.h"
#include "store/file_system.h"

namespace cairn {

Path prepared_path(const Path& stream_folder, const std::string& token);
std::vector<Path> prepared_drafts_in(FileSystem& disk, const Path& stream_folder);

/// Turns a staging folder into a prepared draft. Throws unless it has `files`, which must be durable.
void prepare_part(FileSystem& disk, const Path& staging, const std::vector<FileRecord>& files,
                  std::string_view manifest, const Path& prepared);

/// If the host has a part of the same checkpoint already, the draft's files are added to that. Whatever else has the
/// name is set aside. If this is cut short, calling it again completes it.
void commit_part(FileSystem& disk, const Path& prepared, const Path& destination);

/// The files in a folder and below it, by their names within it.
std::vector<std::pair<std::string, uint64_t>> sizes_of_files_in(Store& store, const Path& folder);

}  // namespace cairn
