// A place that holds bytes under keys. It knows nothing of checkpoints: repository/repository.h does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/path.h"

namespace cairn {

class ThreadPool;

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

/// A key is written as a path, and the bytes under it are a file. Threads and failures are as for File.
///
/// A store need not have real folders or links. Without them, a folder is any prefix that has keys below it, and
/// nothing has the type `link`.
class Store {
 public:
  enum class Type : uint8_t { none, file, folder, link, other };
  enum class Links : uint8_t { follow, keep };
  struct Status {
    Type type = Type::none;
    uint64_t size = 0;
    uint64_t inode = 0;       ///< 0 if the store has no inodes
    uint64_t hard_links = 1;  ///< how many names a file has
    bool read_only = false;   ///< a folder that is write-protected, or that this user may not change
    int64_t changed_at = 0;   ///< when a file was last changed, in nanoseconds, or 0 if the store does not say
    int64_t modified_at = 0;  ///< the same for its contents alone, so a new hard link leaves this as it is

    bool operator==(const Status&) const = default;
  };

  virtual ~Store() = default;

  /// The machine's own filesystems.
  static Store& local();

  /// The store that really holds the path: this one, unless it only passes calls on.
  virtual Store& serving(const Path& /*path*/) { return *this; }

  /// Starts a new file. Fails if the key is taken, except in a Bucket.
  virtual std::unique_ptr<File> create(const Path& path, Access access) = 0;
  /// Opens a file, to read ranges of it. If there is none, this fails or the first read does.
  virtual std::unique_ptr<File> open(const Path& path, Access access) = 0;
  virtual Status status(const Path& path, Links links) = 0;
  /// The names directly in a folder, sorted.
  virtual std::vector<std::string> list(const Path& folder) = 0;
  /// Removes a file, a link or an empty folder. Does nothing if it is gone already.
  virtual void remove(const Path& path) = 0;
  /// Gives a finished file a second key, without sending its bytes again. Removing one key leaves the other. Gives
  /// false, and changes nothing, if `to` is taken.
  virtual bool share(const Path& from, const Path& to) = 0;
  /// A file is worth sharing, instead of writing it again, if it has more bytes than this.
  virtual uint64_t sharing_threshold() const { return uint64_t{1} << 20; }

  /// The threads that wait for its large writes.
  virtual ThreadPool& io_threads();

  // These write a small file whole. It is durable when they return, and a reader never sees a part of it.

  /// Replaces what is there. For a key that has one writer at a time.
  virtual void put(const Path& path, std::string_view text) = 0;
  /// Gives false if the key is taken. Of several writers, exactly one succeeds.
  virtual bool put_if_absent(const Path& path, std::string_view text) = 0;
  /// Compare-and-swap: gives false unless the file holds `expected`.
  virtual bool put_if_unchanged(const Path& path, std::string_view expected, std::string_view text) = 0;

  // A store without real folders or links need not override these.

  /// The one name of what may have several: absolute, with every link followed as far as the path exists.
  virtual Path resolve(const Path& path) { return path; }
  /// Must come before a file is created in the folder. Does nothing if the folder exists.
  virtual void make_folder(const Path& /*folder*/) {}
  /// Makes the names in a folder durable.
  virtual void sync_folder(const Path& /*folder*/) {}
};

bool exists(Store& store, const Path& path);
bool is_folder(Store& store, const Path& path);

/// Throws Kind::damaged for a file that is too large to be read whole.
void require_size_within(uint64_t limit, uint64_t size, const Path& path);
/// A small file, whole. One longer than `limit` is damaged.
std::string read_text(Store& store, const Path& path, uint64_t limit);
/// Creates a small file and syncs it.
void write_text(Store& store, const Path& path, std::string_view text);

/// Durably creates a folder and those above it.
void make_folders(Store& store, const Path& folder);
/// Removes whatever is there, and follows no links.
void remove_tree(Store& store, const Path& path);

}  // namespace cairn
