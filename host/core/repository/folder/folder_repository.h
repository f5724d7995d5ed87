#pragma once

#include <deque>
#include <set>

#include "cairn/config.h"
#include "policy/current_line.h"
#include "repository/folder/lock.h"
#include "store/file_system.h"

namespace cairn {

/// The run folder, held by rank 0 of the one job that may change it.
class RunFolder {
 public:
  /// Creates and locks it, and finishes or clears away what a crash left.
  RunFolder(FileSystem& disk, const Config& config, Path path, double lock_patience);

  const Path& path() const { return path_; }
  const RunSite& site() const { return site_; }
  FolderLock& lock() { return *lock_; }
  /// Whether the stream's folder is a link that leads out of this one.
  bool is_elsewhere(const std::string& stream) const { return streams_elsewhere_.contains(stream); }
  /// Leaves out what cannot be read, unless it may be a checkpoint in one of the streams.
  std::vector<Listed> list();
  /// Renames a damaged checkpoint, loudly.
  void set_aside_damaged(const Path& checkpoint, const std::string& damage);
  /// Logs only the first message about a path.
  void warn_once(const Path& about, const std::string& message);

 private:
  void lock_streams_elsewhere(double patience);

  FileSystem& disk_;
  const Config& config_;
  Path path_;
  RunSite site_;
  std::optional<FolderLock> lock_;
  std::set<std::string> streams_elsewhere_;
  std::deque<FolderLock> stream_locks_;
  std::set<Path> warned_of_;
};

}  // namespace cairn
