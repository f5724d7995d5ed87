#pragma once

#include <deque>

#include "repository/folder/lock.h"
#include "repository/repository.h"

namespace cairn {

/// Holds a run folder for one job, along with the streams' folders that lie outside it. The calls are those of
/// Repository.
class FolderLease {
 public:
  FolderLease(FileSystem& disk, const RunAddress& address);

  const RunSite& site() const { return site_; }
  bool is_held() const { return !locks_.empty(); }

  void take();
  void check();
  void claim();
  /// Throws if another job has claimed the folder since this one did.
  void require_claim() const;

 private:
  /// Calls `visit` for the run folder, and then for each folder outside it that a stream leads to.
  void for_each_folder_to_lock(const std::function<void(const Path&)>& visit);
  void explain_if_unwritable(const std::function<void()>& work) const;

  FileSystem& disk_;
  RunAddress address_;
  RunSite site_;
  std::deque<FolderLock> locks_;  ///< the run folder's first
  bool has_claimed_ = false;
};

}  // namespace cairn
