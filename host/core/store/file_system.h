// A Store that also has renames, links and locks. Only the folder repository may use those.
#pragma once

#include "store/store.h"

namespace cairn {

/// Tests put faults behind this interface. A change to a folder's entries is durable only after sync_folder.
class FileSystem : public Store {
 public:
  struct Entry {
    std::string name;
    uint64_t inode = 0;  ///< 0 if the filesystem does not say
  };

  /// The machine's own filesystems.
  static FileSystem& local();

  /// What is in a folder, in no order. It costs far less than asking for the status of each name.
  virtual std::vector<Entry> entries(const Path& folder) = 0;
  virtual void make_link(const std::string& target, const Path& path) = 0;
  /// Atomic. Replaces a file or link, but no folder that has entries. On NFS it can fail and yet have happened.
  virtual void rename(const Path& from, const Path& to) = 0;
  /// Locks a file until the result is destroyed or the process dies. Gives null if it is locked already.
  virtual std::unique_ptr<File> try_lock(const Path& path) = 0;
  /// Throws unless this process may create files in the folder. Changes nothing.
  virtual void require_writable(const Path& folder) = 0;

  std::vector<std::string> list(const Path& folder) final;
  void put(const Path& path, std::string_view text) final;
  bool put_if_absent(const Path& path, std::string_view text) final;
  bool put_if_unchanged(const Path& path, std::string_view expected, std::string_view text) final;
};

/// The one that holds a path. Throws a usage error if something else does.
FileSystem& file_system_at(Store& store, const Path& path);

}  // namespace cairn
