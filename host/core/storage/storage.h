// All that Cairn asks of a filesystem. Tests put faults behind this interface.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cairn {

using Path = std::filesystem::path;

/// With Access::direct, every buffer, offset and length is a multiple of this.
inline constexpr size_t kDirectAlignment = 4096;

enum class Access : uint8_t {
  buffered,
  direct  ///< past the page cache, where the filesystem allows it
};

/// Calls may come from several threads at once. Failures throw an Error of Kind::io that names the path.
class File {
 public:
  virtual ~File() = default;

  /// Reads fewer bytes than asked only at the end of the file.
  virtual size_t read(uint64_t offset, std::span<std::byte> bytes) = 0;
  /// Writes all of the bytes.
  virtual void write(uint64_t offset, std::span<const std::byte> bytes) = 0;
  /// Sets space aside and may lengthen the file, so that parallel writes do not queue to do so.
  virtual void reserve(uint64_t size) = 0;
  virtual void truncate(uint64_t size) = 0;
  /// Makes the contents durable. After a failure they are unknown, and trying again proves nothing.
  virtual void sync() = 0;
};

/// As for File. Changes to a folder's entries are durable only after sync_folder.
class Storage {
 public:
  enum class Type : uint8_t { none, file, folder, link, other };
  enum class Links : uint8_t { follow, keep };
  struct Status {
    Type type = Type::none;
    uint64_t size = 0;
    uint64_t inode = 0;       ///< 0 if there is no such thing
    uint64_t hard_links = 1;  ///< of a file
    bool read_only = false;   ///< a folder that is write-protected, or that this user may not change
  };

  virtual ~Storage() = default;

  /// The machine's own filesystems.
  static Storage& local();

  /// Fails if the file exists.
  virtual std::unique_ptr<File> create(const Path& path, Access access) = 0;
  virtual std::unique_ptr<File> open(const Path& path, Access access) = 0;
  virtual Status status(const Path& path, Links links) = 0;
  /// The absolute path with every link followed, as far as the path exists.
  virtual Path resolve(const Path& path) = 0;
  /// The names in a folder, sorted.
  virtual std::vector<std::string> list(const Path& folder) = 0;
  /// Does nothing if it exists.
  virtual void make_folder(const Path& folder) = 0;
  virtual void sync_folder(const Path& folder) = 0;
  virtual void make_link(const std::string& target, const Path& path) = 0;
  /// Atomic. Replaces a file or link, but no folder that has entries. On NFS it can fail and yet have happened.
  virtual void rename(const Path& from, const Path& to) = 0;
  /// A file, a link or an empty folder.
  virtual void remove(const Path& path) = 0;
  /// Locks a file until the result is destroyed or the process dies. Null if it is locked already.
  virtual std::unique_ptr<File> try_lock(const Path& path) = 0;
};

bool exists(Storage& storage, const Path& path);
bool is_folder(Storage& storage, const Path& path);

/// A small file, whole. One longer than `limit` is damaged.
std::string read_text(Storage& storage, const Path& path, uint64_t limit);
/// Creates a small file and syncs it.
void write_text(Storage& storage, const Path& path, std::string_view text);
/// Durably replaces a small file: a crash leaves the old or the new.
void replace_text(Storage& storage, const Path& path, std::string_view text);

/// Durably creates a folder and those above it.
void make_folders(Storage& storage, const Path& folder);
/// Removes whatever is there, and follows no links.
void remove_tree(Storage& storage, const Path& path);

/// The absolute path, with no "." or ".." and no trailing slash. Links are left as they are.
Path normal_path(const Path& path);

}  // namespace cairn
