// A file that this job wrote for an earlier checkpoint, and that a new one may share: by a hard link in a folder, and
// by a copy on the server in a bucket.
#pragma once

#include <optional>

#include "store/blocks.h"
#include "store/store.h"

namespace cairn {

bool is_worth_sharing(const FileRecord& file, uint64_t threshold);

/// Changes when someone writes to a file or replaces it, but not when it is shared, moved or write-protected.
struct FileStamp {
  uint64_t size = 0;
  std::string version;

  bool operator==(const FileStamp&) const = default;
};

/// Nothing if there is no such file, or if the store cannot tell.
std::optional<FileStamp> stamp_file(Store& store, const Path& path);

/// Serves one new file, on one thread at a time. Making one touches nothing.
class EarlierFile {
 public:
  /// The stamp is from when the file was written. The record must outlive this.
  EarlierFile(Store& store, Path path, const FileRecord& record, FileStamp stamp)
      : store_(store), path_(std::move(path)), record_(record), stamp_(std::move(stamp)) {}

  uint64_t size() const { return record_.size; }
  /// Whether its blocks have these checksums, from the block `first` on.
  bool has_blocks(size_t first, std::span<const uint64_t> checksums) const;
  /// Whether it has its stamp, and its first and last blocks are sound. The file then stays open, so that in a folder
  /// it can still be read if someone deletes it.
  bool is_usable();

  // These two are for a file that is usable.

  /// Gives it the second name `to`, which is durable once that folder is synced. If it cannot, it leaves nothing there
  /// and gives false.
  bool share_as(const Path& to);
  /// Whole blocks, up to a chunk of them, verified. Any failure throws Kind::damaged.
  std::shared_ptr<Pages> read(uint64_t offset, uint64_t count);

  void close() { file_.reset(); }

  /// The new file's stamp, if it has been shared.
  const std::optional<FileStamp>& shared() const { return shared_; }
  /// Why the store would not share it although nothing was wrong with the file, or else "".
  const std::string& refusal() const { return refusal_; }

 private:
  bool is_unchanged() const { return stamp_file(store_, path_) == stamp_; }

  Store& store_;
  Path path_;
  const FileRecord& record_;
  FileStamp stamp_;
  std::unique_ptr<File> file_;
  std::optional<FileStamp> shared_;
  std::string refusal_;
};

}  // namespace cairn
