#pragma once

#include <functional>

#include "store/file_system.h"

namespace cairn {

inline constexpr std::string_view kLockName = ".cairn-lock";

/// Keeps a run folder to one job at a time, with a lock that dies with its holder.
///
/// A second job gets past that if the lock's file is deleted, or where locks do not reach other hosts. So each job
/// also leaves a claim, and the earlier one finds out that it has been displaced.
class FolderLock {
 public:
  FolderLock(FileSystem& disk, Path folder);

  /// Throws if another job still has the lock after `patience` seconds.
  void take(double patience);
  /// Throws as take() would, but changes nothing and keeps no lock.
  void check_free(double patience);

  /// Displaces any other job. For one that is sure to start.
  void claim();
  /// Throws if another job has claimed the folder since.
  void require_claim() const;

 private:
  bool try_to_lock();
  bool is_shared_with_a_copy() const;
  bool has_only_copied_claims() const;
  void wait_until(double patience, const std::function<bool()>& is_free) const;
  std::vector<std::string> claims() const;

  FileSystem& disk_;
  Path folder_;
  std::string claim_suffix_;  ///< tells this folder's claims from those that were copied into it
  Path claim_;
  std::unique_ptr<File> lock_;
};

}  // namespace cairn
