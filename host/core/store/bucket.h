// A Store of whole objects under flat keys, where every call is a request to a server. Its paths are URLs.
#pragma once

#include <functional>
#include <optional>

#include "store/store.h"

namespace cairn {

/// An object that is being written front to back. It appears only at finish().
class Upload {
 public:
  virtual ~Upload() = default;

  virtual void append(std::span<const std::byte> bytes) = 0;
  virtual void finish() = 0;
};

/// The virtual functions are those of cairn/storage.h, along with Store::remove. The rest is made of them.
///
/// A file from create() must be written in order, by one thread at a time, and appears at its sync().
class Bucket : public Store {
 public:
  struct Object {
    uint64_t size = 0;
    std::string version;

    bool operator==(const Object&) const = default;
  };
  struct Entry {
    std::string name;              ///< relative to the folder that was searched
    std::optional<Object> object;  ///< nothing for a folder
  };
  struct Search {
    std::string start;       ///< how the names begin
    bool recursive = false;  ///< it gives the objects at any depth, and no folders
    uint64_t wanted = 0;     ///< it may stop after this many; 0 means all
  };
  /// Nothing for no condition, and "" if the key must be free.
  using IfVersion = std::optional<std::string>;

  /// Fills as much of `bytes` as the object has. Nothing if there is no such object.
  virtual std::optional<Object> read(const Path& path, uint64_t offset, std::span<std::byte> bytes) = 0;
  /// Sorted by name.
  virtual std::vector<Entry> find(const Path& folder, const Search& search) = 0;
  /// Gives false if the condition does not hold. That may be because a first try did succeed.
  virtual bool write(const Path& path, std::string_view text, const IfVersion& if_version) = 0;
  virtual std::unique_ptr<Upload> upload(const Path& path, uint64_t expected_size) = 0;
  virtual void copy(const Path& from, const Path& to) = 0;
  /// Frees what killed processes have left unfinished in the folder.
  virtual void abort_uploads(const Path& folder) = 0;

  struct Text {
    std::string text;
    std::string version;
  };
  /// A small object, whole, or nothing. One longer than `limit` is damaged.
  std::optional<Text> get(const Path& path, uint64_t limit);
  /// Like write(), for text that nobody else would write. A refusal or a lost reply is settled by reading it back.
  bool write_own(const Path& path, std::string_view text, const std::string& if_version);
  /// Removes objects in a folder, several at a time.
  void remove_all(const Path& folder, const std::vector<std::string>& names);
  /// The names of the objects in a folder, at any depth.
  std::vector<std::string> keys_in(const Path& folder);

  std::unique_ptr<File> create(const Path& path, Access access) final;
  std::unique_ptr<File> open(const Path& path, Access access) final;
  Status status(const Path& path, Links links) final;
  std::vector<std::string> list(const Path& folder) final;
  bool share(const Path& from, const Path& to) final;
  void put(const Path& path, std::string_view text) final;
  bool put_if_absent(const Path& path, std::string_view text) final;
  bool put_if_unchanged(const Path& path, std::string_view expected, std::string_view text) final;
  Path resolve(const Path& path) final { return normal_path(path); }
};

/// Null for a path that is in no bucket.
inline Bucket* bucket_at(Store& store, const Path& path) { return dynamic_cast<Bucket*>(&store.serving(path)); }

/// Runs task(i) for each i below `count`: side by side if `place` is in a bucket, and otherwise in order.
void for_each_request(Store& store, const Path& place, size_t count, const std::function<void(size_t)>& task);

}  // namespace cairn
