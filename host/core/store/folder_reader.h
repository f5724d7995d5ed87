#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "cairn/plugin.h"
#include "store/blocks.h"
#include "store/first_blocks.h"
#include "store/source_path.h"
#include "store/survey.h"

namespace cairn {

class KeptBlocks;

/// Reads the files of a folder. Thread-safe. A file that is not as recorded throws Kind::damaged.
class FolderReader {
 public:
  /// What a survey looks at. Any file can be read by its name.
  enum class Scope : uint8_t { folder, named_file };

  /// Sees only the recorded files, and verifies every byte. The records must outlive this.
  FolderReader(Store& store, Path folder, const std::vector<FileRecord>& records);
  /// For a folder from elsewhere, with nothing to verify against.
  FolderReader(Store& store, Path folder) : FolderReader(store, std::move(folder), kBlockSize) {}
  /// The same. Its survey passes over the files that are known.
  FolderReader(Store& store, Path folder, OutsideLinks links, IsKnown is_known = {});
  /// The same for what a user has named. A named file is read wherever its links lead.
  FolderReader(Store& store, const SourcePath& source, Scope scope, OutsideLinks links, IsKnown is_known);
  /// For the files that users have added to a checkpoint. All others are known, and few, so that in a bucket its survey
  /// can list the whole prefix at once.
  static FolderReader for_added_files(Store& store, Path folder, OutsideLinks links, IsKnown is_known) {
    return {store, std::move(folder), links, std::move(is_known), true};
  }
  /// Verifies nothing either, and fetches only the pages that are asked for, not whole blocks.
  static FolderReader for_small_reads(Store& store, Path folder) {
    return {store, std::move(folder), kDirectAlignment};
  }

  /// Another reader of the folder, which sees every file and verifies nothing.
  FolderReader as_on_disk() const { return {store_, folder_}; }

  const Path& path() const { return folder_; }
  const SourcePath& source() const { return source_; }
  /// The recorded files, or else those that the survey finds.
  std::vector<std::string> names() const;
  bool is_recorded(const std::string& name) const { return records_ && records_->contains(name); }
  /// What is in the folder, as of the first call. A link that may be private counts among the files once it has
  /// been read, since only the plugin knows which files are the weights. A hidden file that has been read is no
  /// omission.
  Survey survey() const;
  /// The same for a subfolder that the survey passes over. Names are relative to that.
  Survey survey_below(const std::string& name) const { return survey_folder(store_, folder_ / name, links_); }
  /// The files that nothing has been read from so far.
  std::vector<std::string> unread() const;
  /// Nothing if there is no such file.
  std::optional<uint64_t> size(const std::string& name) const;

  /// Whether any links to the file may be followed. A checksum shows that its maker had the file, so with one they may.
  bool may_copy(const std::string& name) const { return trusts_links() || !may_be_private(folder_, name); }
  /// As refuse_link_outside, for a file that a plugin is about to read.
  void check_links(const std::string& name) const;
  /// Throws if the file cannot be opened.
  void check_readable(const std::string& name) const { store_.open(folder_ / name, Access::buffered); }
  /// Whether each read costs a request to a server.
  bool is_remote() const { return first_blocks_ != nullptr; }
  /// If it is remote and has few files, it starts to fetch the start of each that is sure to be read.
  void prefetch(const std::function<bool(const std::string& name)>& will_be_read) const;

  /// Reads just the blocks that the ranges touch, in parallel. A null destination verifies alone, and always goes
  /// to the storage. Other ranges may be served from a block that an earlier read has fetched.
  void read(const std::string& name, std::span<const cairn_range> ranges) const;
  std::string read_all(const std::string& name) const;
  /// The last file that read() found damaged, or else "".
  std::string damaged_file() const;

 private:
  FolderReader(Store& store, Path folder, uint64_t read_unit);
  FolderReader(Store& store, Path folder, OutsideLinks links, IsKnown is_known, bool is_checkpoint);

  void noting_damage(const std::string& name, const std::function<void()>& work) const;
  void read_ranges(const std::string& name, std::span<const cairn_range> ranges) const;
  std::unique_ptr<FirstBlocks> first_blocks_if_remote() const;
  static std::shared_ptr<KeptBlocks> no_kept_blocks();
  Store::Status status_of(const std::string& name) const;
  uint64_t checked_size(const std::string& name) const;
  bool trusts_links() const { return records_ || links_ == OutsideLinks::all; }

  Store& store_;
  Path folder_;
  SourcePath source_{folder_};
  std::unique_ptr<FirstBlocks> first_blocks_ = first_blocks_if_remote();
  std::shared_ptr<KeptBlocks> kept_blocks_ = no_kept_blocks();
  uint64_t read_unit_ = kBlockSize;
  std::optional<std::map<std::string, const FileRecord*>> records_;
  OutsideLinks links_ = OutsideLinks::model_files;
  IsKnown is_known_;
  bool is_checkpoint_ = false;
  mutable std::mutex mutex_;
  mutable std::optional<Survey> survey_;
  mutable std::set<std::string> read_from_;
  mutable std::map<std::string, Store::Status> statuses_;  ///< if it is remote
  mutable std::string damaged_file_;
};

}  // namespace cairn
