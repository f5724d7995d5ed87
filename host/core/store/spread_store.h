#pragma once

#include "store/memory_store.h"
#include "store/remote_reads.h"

namespace cairn {

/// Whether a file may be an index, which all ranks read. Plugins write those last, on rank 0.
bool may_be_index(const FileRecord& file);

/// The hosts' own disks, as one rank sees them. All ranks use the paths that rank 0 has, and each gets the same place
/// on its own host. One folder at a time can be shown whole, with the files that only other hosts have.
class SpreadStore final : public Store {
 public:
  struct FileElsewhere {
    uint64_t size = 0;
    int rank = 0;              ///< the one to ask for it
    bool only_refers = false;  ///< that rank says which other one to ask
  };
  /// By their names within the folder.
  using FilesElsewhere = std::map<std::string, FileElsewhere>;

  /// Gives the rank from which `asker` should read the file of this name, or throws.
  using Refer = std::function<int(const std::string& name, int asker)>;

  SpreadStore(Store& disk, Group& group, double timeout);

  /// Says where this host has the folder that rank 0 calls `root`. Comes before any other call.
  void add_root(const Path& root, const Path& here) { roots_[root] = here; }

  // These four must not be called while the store is in use.

  /// The files elsewhere can be read within remote().serve_during().
  void show(const Path& folder, FilesElsewhere files, Refer refer = {});
  /// Adds a small file to what is shown. It takes the place of any that this host has.
  void show_text(const std::string& name, std::string_view text) { texts_->put(shown_ / name, text); }
  /// Every rank reads a checkpoint's indexes, and the few ranks that have them could not serve thousands. So rank 0
  /// reads those among the shown `files` once, for all. Any that is not sound stays where it is. Collective.
  void broadcast_indexes(const std::vector<FileRecord>& files);
  void hide() { show({}, {}); }

  RemoteReads& remote() { return remote_; }

  std::unique_ptr<File> open(const Path& path, Access access) override;
  Status status(const Path& path, Links links) override;
  std::vector<std::string> list(const Path& folder) override;
  /// Of its own, so that no write waits behind those to slower storage.
  ThreadPool& io_threads() override { return io_threads_; }

  // These concern only this host.

  std::unique_ptr<File> create(const Path& path, Access access) override { return disk_.create(here(path), access); }
  void remove(const Path& path) override { disk_.remove(here(path)); }
  bool share(const Path& from, const Path& to) override { return disk_.share(here(from), here(to)); }
  /// That of the disks, which is the same on every host. `disk_` itself may serve buckets too.
  uint64_t sharing_threshold() const override { return disk_.serving("/").sharing_threshold(); }
  void put(const Path& path, std::string_view text) override { disk_.put(here(path), text); }
  bool put_if_absent(const Path& path, std::string_view text) override { return disk_.put_if_absent(here(path), text); }
  bool put_if_unchanged(const Path& path, std::string_view expected, std::string_view text) override {
    return disk_.put_if_unchanged(here(path), expected, text);
  }
  void make_folder(const Path& folder) override { disk_.make_folder(here(folder)); }
  void sync_folder(const Path& folder) override { disk_.sync_folder(here(folder)); }

 private:
  Path here(const Path& path) const;
  std::optional<std::string> name_within_shown(const Path& path) const;
  FileElsewhere with_holder(const Path& path, FileElsewhere& file);

  Store& disk_;
  Group& group_;
  double timeout_;
  std::map<Path, Path> roots_;
  Path shown_;
  FilesElsewhere elsewhere_;
  std::mutex mutex_;  ///< for the ranks in `elsewhere_`
  Refer refer_;
  std::optional<MemoryStore> texts_{std::in_place};
  RemoteReads remote_;
  /// More than another rank serves at once, so that some write copies while the others wait for the next bytes.
  ThreadPool io_threads_{kChunksInFlight, ThreadPool::Urgency::urgent};
};

}  // namespace cairn
