// A filesystem in memory that knows what has been synced, and so what a power cut may take.
#pragma once

#include <map>
#include <optional>
#include <random>

#include "store/file_system.h"

namespace cairn::test {

/// A value: a copy is the disk at that moment. Not thread-safe. Failures throw Kind::io.
///
/// It promises no more than POSIX does. Syncing a file does not sync its name, syncing a folder does not
/// sync what is below it, and unsynced changes to one folder reach the disk in no order.
class Disk {
 public:
  /// An inode number.
  using Id = size_t;

  std::optional<Id> find(const Path& path, Store::Links links) const;
  Id at(const Path& path) const;
  Path resolve(const Path& path) const;
  Store::Status status(const Path& path, Store::Links links) const;
  std::vector<std::string> list(const Path& folder) const;

  /// A link's contents are its target.
  Id add(const Path& path, Store::Type type, std::string contents = {});
  /// Gives a file a name in another folder too.
  void link(const Path& from, const Path& to);
  /// Between two folders, the old name and the new reach the disk each by itself.
  void rename(const Path& from, const Path& to);
  void remove(const Path& path);
  const std::string& contents(Id file) const { return *nodes_[file].contents; }
  void set_contents(Id file, std::string contents);

  void sync(Id id);
  /// As Linux does: what was unsynced can still be read, but no later sync will write it.
  void fail_sync(Id id);
  void sync_all();

  /// Equal for disks that differ only in the random tokens of hidden names, and in what is out of reach.
  uint64_t fingerprint() const { return fingerprint(0, 0); }

  /// What a power cut leaves, if no unsynced change had reached the disk.
  Disk synced_part() const { return cut(nullptr); }
  /// The same, if each unsynced entry had or had not by chance, and each unsynced file is old, new or garbled.
  Disk after_power_cut(std::mt19937& random) const { return cut(&random); }

 private:
  using Entries = std::map<std::string, Id>;
  using Contents = std::shared_ptr<const std::string>;

  /// Gives a file its one name in a folder, or none.
  struct Change {
    Id id;
    std::string name;
    bool doomed = false;
  };

  struct Node {
    Store::Type type = Store::Type::folder;
    Contents contents;
    Contents synced_contents;
    bool doomed = false;
    int64_t modified_at = 1;
    Entries entries;
    Entries synced_entries;
    std::vector<Change> unsynced;
  };

  static void apply(const Change& change, Entries& entries);
  void change(const Path& folder, const Change& change);
  uint64_t fingerprint(Id id, uint64_t hash) const;
  Disk cut(std::mt19937* random) const;
  Id copy_survivor(Id id, std::mt19937* random, Disk& to, std::map<Id, Id>& copies) const;

  std::vector<Node> nodes_{1};
};

}  // namespace cairn::test
