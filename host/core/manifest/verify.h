// Comparing a checkpoint's files with its manifest. It needs no plugin.
#pragma once

#include <functional>

#include "manifest/manifest.h"
#include "store/folder_reader.h"

namespace cairn {

/// Reads every byte, and gives a message for each file that is damaged or missing. It tells `on_read` of each
/// stretch of bytes that was sound.
std::vector<std::string> find_damage(Store& store, const Path& checkpoint, const Manifest& manifest,
                                     const std::function<void(uint64_t bytes)>& on_read = {});

/// Stops at the first damaged file, and reads the `suspects` before the others.
bool has_damage(Store& store, const Path& checkpoint, const std::vector<std::string>& suspects);

/// Throws Kind::io unless each file is there, with its size. The ranks wrote through handles and mounts of their own,
/// which need not lead to this folder any more.
void require_files(Store& store, const Path& staging, const std::vector<FileRecord>& files);

/// Whether one file of a folder with a manifest is there and sound.
bool is_as_recorded(const FolderReader& folder, const std::string& name);

/// Whether the folder has the name that its manifest was written for, with or without a suffix after a dot.
bool has_its_name(const Path& checkpoint, const Summary& summary);

/// Reads one block, which is enough to tell a manifest that was written for other files. Throws Kind::damaged.
void spot_check(Store& store, const Path& checkpoint);

/// Calls `read` a second time if it throws Kind::damaged, since bytes can also go wrong on their way from the disk.
void read_twice_if_damaged(const std::function<void()>& read);

}  // namespace cairn
