#pragma once

#include "engine/lane.h"
#include "repository/hosts/hosts_repository.h"

namespace cairn {

/// The lane of the streams that save to the hosts' own disks, and what a job does there as it starts and finishes.
/// Its calls are collective, and come from the training thread unless they are a Lane's.
class LocalLane final : public Lane {
 public:
  /// Throws if the job has too few hosts for a stream's copies. `on_commit` is called on rank 0, and must be brief.
  LocalLane(Group& its_group, const Config& config, std::string host_name, std::function<void()> on_commit);
  ~LocalLane() override { wait_until_idle(); }

  // A start, in this order.

  /// Takes the lease on every host, and finds what they hold. Only rank 0 need know the run's id.
  void open(Store& disk, Repository& home, const std::string& run_id, double patience);
  /// Not collective.
  const HostsRepository& checkpoints() const { return repository_.value(); }
  /// Runs `work` on every rank, where it can read all of the checkpoint that rank 0 names from the store that it is
  /// given.
  void read(const Listed& checkpoint, const std::function<void(Store&)>& work);
  /// After that has failed. Gives whether any copy was at fault, in which case the hosts no longer offer it.
  bool drop_bad_copies(const Listed& checkpoint);
  /// Only rank 0 has the job. `resumed` is the run's own checkpoint that it goes on from, or null.
  void begin(const std::optional<JobState>& job, const Summary* resumed);
  /// Has the lane's thread prune, and make the copies that have been lost.
  void restore_copies();

  /// Deletes the run's files from every host. A failure is only logged.
  void clean_up();

  void use_repository(const std::function<void()>& work) override { crew_->lead(work); }
  void write_draft(const Stream& stream, const Location& draft, bool may_wait, const WriteFiles& write) override;
  void read_draft(const Location& draft, const Manifest& manifest, const std::function<void()>& work) override;
  void use_repository_after_failure(const std::function<void()>& work) override;
  void note_commit(const Summary& committed) override;

 private:
  void restore_copies_of(const Listed& checkpoint);

  Config config_;  ///< with only the local streams
  HostMap hosts_;
  std::function<void()> on_commit_;
  std::optional<Crew> crew_;
  std::optional<HostsRepository> repository_;
  std::optional<Committer> committer_;
};

}  // namespace cairn
