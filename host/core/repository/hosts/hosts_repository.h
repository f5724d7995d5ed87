#pragma once

#include "repository/hosts/inventory.h"

namespace cairn {

/// A run's checkpoints on its hosts' own disks. Each file lies on `local.copies` hosts, and each host has the manifest.
/// A checkpoint is listed if the job's hosts have all of its files between them.
///
/// Rank 0 must make its calls within Crew::lead(), except for those that are const. A checkpoint's files that lie on
/// other hosts can be read within Crew::serve_during(), from open() until the next call. No checkpoint is ever replaced
/// in place, since hosts cannot do that in one step: as in a bucket, a name that is taken gets a number.
class HostsRepository final : public Repository {
 public:
  /// `home` is the run folder's repository. It keeps the run record and the caller's files.
  HostsRepository(Crew& crew, Repository& home) : crew_(crew), home_(home) {}

  const RunSite& site() const override { return site_; }
  void lease() override;
  void check_lease() override;
  void claim() override { give({Order::Type::claim}); }
  void require_lease() override { crew_.order({Order::Type::require_claim}); }

  std::optional<RunRecord> read_record() override { return home_.read_record(); }
  void write_record(const RunRecord& record) override { home_.write_record(record); }
  void write_file(const std::string& name, std::string_view text) override { home_.write_file(name, text); }

  const std::vector<Listed>& list() const override { return inventory_.listed(); }
  bool refresh(const std::vector<Listed>& recheck) override;
  Occupant look_up(const std::string& stream, const std::string& name) override;
  Location open(const Listed& checkpoint) override;
  Condition inspect(const Listed& checkpoint) override;

  std::string reserve(const std::string& stream, const std::string& name, const std::string& token) override;
  Location begin(const std::string& stream, const std::string& token) override;
  void abandon(const Location& draft) override;
  Listed commit(const Location& draft, const std::string& stream, const std::string& name, Manifest& manifest) override;
  void set_alias(const std::string& stream, const std::string& alias, const std::string& name) override;

  Listed mark(const Listed& occupant, const std::string& mark) override;
  Path move_out(const Listed& checkpoint, const std::vector<std::string>& users_files) override;
  Condition remove(const Listed& checkpoint) override;

  /// All that the hosts have anything of, whole or not, oldest first.
  const std::vector<Spread>& holdings() const { return inventory_.holdings(); }
  /// False for a checkpoint that a copy of the run folder has saved. Such a one is neither listed nor deleted.
  bool is_this_folders(const Spread& checkpoint) const { return inventory_.is_this_folders(checkpoint); }
  /// Does for a draft that the ranks have written what open() does for a checkpoint.
  void open_draft(const Location& draft, Manifest manifest);

  // The rest of these calls keep the hosts' folders in order between saves. They are in upkeep.cpp.

  /// Has each host read its files of the checkpoint, and give up those that are not sound. Gives whether the hosts now
  /// have less of it than they had reported.
  bool drop_bad_copies(const Listed& checkpoint);
  /// Gives every host the manifest, and every file its number of copies. Gives how many bytes it has copied.
  uint64_t restore_copies(const Listed& checkpoint);

  /// From here on, what this job does not go on from is a leftover, and is not listed. So is what is not whole.
  void list_only_for(JobState job) { inventory_.set_job(std::move(job)); }
  /// Deletes the leftovers that are older than this sequence number. One whose age is unknown stays until the number
  /// is this job's own. All stay while a host fails, since it may have what they lack.
  void discard_leftovers(int64_t sequence);
  /// Deletes the job's checkpoints, the leftovers, and then the folders. Gives the paths of what has had to stay.
  std::vector<std::string> clear();

 private:
  Reply give(const Order& order);
  void take_site();
  void take_stock();
  void settle(const std::string& stream);
  const Spread* find_reported(const Listed& checkpoint);
  Reply prepare_and_commit(const Order& prepare, const std::string& name);
  Condition delete_parts(Order::Type type, const Listed& checkpoint);

  Crew& crew_;
  Repository& home_;
  RunSite site_;
  Inventory inventory_{crew_, site_};
  bool has_news_ = false;
  bool is_settled_ = false;            ///< every host has the lease and has reported, and none has a prepared draft
  std::set<std::string> undeletable_;  ///< leftovers that are write-protected, by path and commit
};

}  // namespace cairn
