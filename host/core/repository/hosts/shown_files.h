// Whom a rank asks for the files of a checkpoint that its own host lacks. `files` are the manifest's.
#pragma once

#include "group/host_map.h"
#include "repository/hosts/file_directory.h"
#include "store/spread_store.h"

namespace cairn {

/// For the file at this index of a manifest. Its readers ask different holders, and different ranks there.
int rank_to_ask(const HostMap& hosts, const Holders& holders, int reader, size_t file);

/// Of a draft. Each is asked of the rank that wrote it.
SpreadStore::FilesElsewhere files_of_other_writers(const std::vector<FileRecord>& files, const HostMap& hosts);
/// Only the scarce files, whose holders are known. One that has none is left out.
SpreadStore::FilesElsewhere scarce_files_elsewhere(const std::vector<FileRecord>& files,
                                                   const std::vector<ScarceFile>& scarce, const HostMap& hosts,
                                                   int reader);
/// The same, and also the other files, for which the reader asks the directory first.
SpreadStore::FilesElsewhere files_of_other_holders(const std::vector<FileRecord>& files,
                                                   const std::vector<ScarceFile>& scarce,
                                                   const FileDirectory& directory, const HostMap& hosts, int reader);

/// Answers those questions from this rank's entries. Only `hosts` must outlive the result.
SpreadStore::Refer refer_by_directory(const std::vector<FileRecord>& files, const FileDirectory& directory,
                                      const HostMap& hosts);

}  // namespace cairn
