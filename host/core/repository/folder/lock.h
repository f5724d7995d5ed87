#pragma once

#include "store/file_system.h"

namespace cairn {

inline constexpr std::string_view kLockName = ".cairn-lock";

/// Keeps a run folder to one job at a time, with a lock that dies with its holder.
///
/// A second job gets past that if the lock's file is deleted, or where locks do not reach other hosts. So each job
/// also leaves a claim, and the earlier one finds out that it has been displaced.
class FolderLock {
 public:
  /// Waits `patience` seconds, since a job that has just been killed may take a moment to let go.
  FolderLock(FileSystem& disk, Path folder, double patience);

  /// Displaces any other job. For one that is sure to start.
  void claim();
  /// Throws if another job has claimed the folder since.
  void check_claim() const;

 private:
  bool try_to_lock();
  std::vector<std::string> claims() const;

  FileSystem& disk_;
  Path folder_;
  std::string claim_suffix_;  ///< tells this folder's claims from those that were copied into it
  Path claim_;
  std::unique_ptr<File> lock_;
};

}  // namespace cairn
