// What a job remembers of a stream's files, so that a save can share those that have not changed.
#pragma once

#include <map>

#include "group/group.h"
#include "manifest/listed.h"
#include "manifest/manifest.h"
#include "store/earlier_file.h"
#include "store/folder_writer.h"

namespace cairn {

/// Each rank has one for each stream. Rank 0 knows which saves were committed and where, and chooses among them. Every
/// rank knows the files that it has written itself. A save is known by its token. For the background thread.
class FileSharing {
 public:
  explicit FileSharing(const Stream& stream) : stream_(stream), is_on_(stream.share) {}

  /// The same on every rank.
  bool is_on() const { return is_on_; }

  // For rank 0.

  /// Chooses what a save may share, as text for take_offer().
  std::string make_offer(Store& store, int64_t step);
  void note_commit(const std::string& token, const Path& path, const Manifest& manifest, uint64_t threshold);
  /// The next saves write every file afresh. This is for when it is not certain what is in the stream.
  void start_over();

  // For every rank, in this order for each save.

  /// Gives whether there is a checkpoint to share with, which is the same on every rank.
  bool take_offer(const std::string& offer, Store& store);
  /// The files of that checkpoint that this rank may share.
  EarlierFiles earlier_files();
  void note_files(const std::string& token, Store& store, const Path& draft, const std::vector<FileRecord>& files);
  /// Gives how many bytes all ranks have shared, and turns sharing off if a store has refused it. Collective.
  uint64_t count_shared(Group& group);

 private:
  /// The saves that hold one copy of a file.
  using Holders = std::vector<std::string>;
  struct WrittenFile {
    FileRecord record;
    FileStamp stamp;
    std::shared_ptr<Holders> holders;
    bool has_changed = false;  ///< since the save before
  };
  using WrittenFiles = std::map<std::string, WrittenFile>;
  struct Commit {
    std::string token;
    bool has_large_files = false;
  };

  const WrittenFile* find_written(const std::string& token, const std::string& name) const;

  const Stream& stream_;
  bool is_on_;
  std::vector<Listed> saved_;    ///< on rank 0: the latest saves, oldest first
  std::vector<Commit> commits_;  ///< for each of those

  std::map<std::string, WrittenFiles> written_;  ///< for the saves that a later one may yet share with
  std::string newest_;
  std::string source_;  ///< of the save in progress
  std::map<std::string, EarlierFile> earlier_;
};

/// Files of this size or less are written afresh in a draft.
inline uint64_t sharing_threshold_at(Store& store, const Path& draft) {
  return store.serving(draft).sharing_threshold();
}

}  // namespace cairn
