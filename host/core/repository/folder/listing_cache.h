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
///
/// A manifest can also change under the same inode, as it does when it is edited or the inode is used again. So each
/// refresh also looks at the status of kStatusChecks manifests, in turn. In all but the largest runs, that is every
/// one.
class ListingCache {
 public:
  static constexpr size_t kStatusChecks = 64;

  ListingCache(FileSystem& disk, const RunAddress& address) : disk_(disk), address_(address) {}

  /// Oldest first.
  const std::vector<Listed>& all() const { return all_; }

  /// Gives whether anything has changed. Leaves out what cannot be read, unless it may be a checkpoint in one of the
  /// streams.
  bool refresh();
  /// Has the next refresh read this checkpoint's manifest.
  void read_again(const Path& checkpoint);
  /// Takes note of what has just been found under a name. If the list says otherwise, the next refresh reports a
  /// change, even if the job has put something else there by then.
  void compare_with(const Listed& found);

  // These two tell it of the job's own changes.

  void add(const Listed& checkpoint);
  void erase(const Path& checkpoint);

 private:
  struct Known {
    Listed listed;
    uint64_t inode = 0;      ///< 0 if its manifest is to be read again
    uint64_t seen_in = 0;    ///< the number of the last refresh that found it
    Store::Status manifest;  ///< from just before it was read
  };
  using KnownByName = std::unordered_map<std::string, Known>;

  KnownByName& known_in(const Path& folder) { return known_[folder / ""]; }
  Store::Status manifest_status(const Path& checkpoint);
  void check_next_statuses();
  void on_unreadable(const Path& entry, const Error& error);
  void keep_only_those_seen();

  FileSystem& disk_;
  RunAddress address_;
  std::vector<Listed> all_;
  std::unordered_map<std::string, KnownByName> known_;  ///< the same checkpoints, by folder
  uint64_t refreshes_ = 0;
  size_t status_checks_ = 0;   ///< so far
  bool was_outdated_ = false;  ///< see compare_with()
  WarnOnce warn_once_;
};

}  // namespace cairn
