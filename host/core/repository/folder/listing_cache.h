#pragma once

#include <unordered_map>

#include "base/warn_once.h"
#include "repository/listing.h"
#include "repository/repository.h"
#include "store/file_system.h"

namespace cairn {

/// The list of a run folder's checkpoints, kept for as long as a job runs.
///
/// Users delete, rename and convert checkpoints meanwhile, and pruning by a stale list could take the last copy of
/// something. So a refresh reads the names in each folder, which is cheap. It skips the manifest of a checkpoint that
/// lies where a run committed it and still has the same inode.
class ListingCache {
 public:
  ListingCache(FileSystem& disk, const RunAddress& address) : disk_(disk), address_(address) {}

  /// Oldest first.
  const std::vector<Listed>& all() const { return all_; }

  /// Gives whether anything has changed. Leaves out what cannot be read, unless it may be a checkpoint in one of the
  /// streams.
  bool refresh();
  /// Has the next refresh read this checkpoint's manifest.
  void read_again(const Path& checkpoint);

  // These two tell it of the job's own changes.

  void add(const Listed& checkpoint);
  void erase(const Path& checkpoint);

 private:
  struct Known {
    Listed listed;
    uint64_t inode = 0;    ///< 0 if its manifest is to be read again
    uint64_t seen_in = 0;  ///< the number of the last refresh that found it
  };
  using KnownByName = std::unordered_map<std::string, Known>;

  KnownByName& known_in(const Path& folder) { return known_[folder / ""]; }
  void on_unreadable(const Path& entry, const Error& error);
  void keep_only_those_seen();

  FileSystem& disk_;
  RunAddress address_;
  std::vector<Listed> all_;
  std::unordered_map<std::string, KnownByName> known_;  ///< the same checkpoints, by folder
  uint64_t refreshes_ = 0;
  WarnOnce warn_once_;
};

}  // namespace cairn
