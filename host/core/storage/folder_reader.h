#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "cairn/plugin.h"
#include "storage/blocks.h"
#include "storage/storage.h"

namespace cairn {

/// Reads the files of a folder. Thread-safe. A file that is not as recorded throws Kind::damaged.
class FolderReader {
 public:
  /// Sees only the recorded files, and verifies every byte. The records must outlive this.
  FolderReader(Storage& storage, Path folder, const std::vector<FileRecord>& records);
  /// For a folder from elsewhere, with nothing to verify against.
  FolderReader(Storage& storage, Path folder) : FolderReader(storage, std::move(folder), kBlockSize) {}
  /// Verifies nothing either, and fetches only the pages that are asked for, not whole blocks.
  static FolderReader for_small_reads(Storage& storage, Path folder) {
    return {storage, std::move(folder), kDirectAlignment};
  }

  const Path& path() const { return folder_; }
  std::vector<std::string> names() const;
  /// The files that nothing has been read from so far.
  std::vector<std::string> unread() const;
  /// Nothing if there is no such file.
  std::optional<uint64_t> size(const std::string& name) const;

  /// Reads just the blocks that the ranges touch, in parallel. A null destination verifies alone.
  void read(const std::string& name, std::span<const cairn_range> ranges) const;
  std::string read_all(const std::string& name) const;

 private:
  FolderReader(Storage& storage, Path folder, uint64_t read_unit);

  uint64_t checked_size(const std::string& name) const;
  void list_below(const Path& inner, std::vector<std::string>& names) const;

  Storage& storage_;
  Path folder_;
  uint64_t read_unit_ = kBlockSize;
  std::optional<std::map<std::string, const FileRecord*>> records_;
  mutable std::mutex mutex_;
  mutable std::set<std::string> read_from_;
};

}  // namespace cairn
