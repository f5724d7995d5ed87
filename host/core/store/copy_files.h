#pragma once

#include "store/blocks.h"
#include "store/store.h"

namespace cairn {

/// Durably copies files from one folder to another, which it makes, a few chunks at a time. No byte is written before
/// it has matched its record. If the folder `earlier` is given and has the same bytes under a file's name, that file is
/// shared instead. `arrived` describes the files that are in `to` already, and each of those stays if it is as it
/// should be. Any failure throws Kind::io.
void copy_files(Store& store, const Path& from, const Path& to, const std::vector<FileRecord>& files,
                const Path& earlier, const std::vector<FileRecord>& arrived);

/// Reads a file until it finds a byte that is not as recorded. A file that cannot be read has not passed.
bool has_recorded_bytes(Store& store, const Path& path, const FileRecord& record);

}  // namespace cairn
