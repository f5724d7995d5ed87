#pragma once

#include "base/warn_once.h"
#include "load/load.h"
#include "policy/start.h"
#include "repository/hosts/hosts_repository.h"

namespace cairn {

/// Rank 0's part of a start. It gathers the facts for policy/start.h, acts on what that decides, and tells the user.
class StartSearch {
 public:
  struct Attempt {
    Path path;
    LoadMode mode = LoadMode::train;
    bool named = false;        ///< by `resume.from`, now or earlier, so that there is no falling back from it
    bool is_local = false;     ///< it is on the hosts' own disks
    bool is_fallback = false;  ///< another checkpoint has been tried before it
    Listed on_hosts;           ///< on rank 0, for a local one. Checkpoints of two histories may have its path.
  };

  /// A run with no streams may have no repository. `store` has what `resume.from` names.
  StartSearch(Store& store, const Config& config, Repository* repository, std::set<std::string> non_resumable_streams);

  /// Which run the job belongs to.
  const std::string& run_id() const { return course_.record.id; }
  /// Comes before next(), for a job with local streams.
  void look_on_hosts(const HostsRepository& hosts);

  /// What to load, or nothing to start afresh. Throws rather than start afresh where that would throw away a run's
  /// progress.
  std::optional<Attempt> next();
  /// Marks the checkpoint of the last attempt as damaged, so that next() gives an older one. Throws if rank 0 finds
  /// it sound.
  void pass_over(const DamageError& error);

  /// Whether the run goes on along its current branch.
  bool continues() const { return course_.continues; }

  /// Gives where the job begins, if it has a repository. Throws if another run's checkpoints are in the way.
  std::optional<JobState> conclude(const std::optional<Attempt>& attempt, const Loaded& loaded);

 private:
  void list_again();
  bool is_local(const Listed& checkpoint) const;
  void number_job(JobState& job) const;
  std::optional<Attempt> attempt_at_source() const;
  Attempt named_attempt() const;
  Attempt attempt_at_newest() const;
  Attempt attempt_at_origin() const;
  std::string damage_to_manifest(const Listed& one) const;
  void mark_bad_manifests();
  void open_branch(const Summary* origin);
  void warn_of_strays(const JobState& job) const;

  Store& store_;
  const Config& config_;
  Repository* repository_;
  const HostsRepository* hosts_ = nullptr;
  RunSite site_;
  std::vector<Listed> listed_;       ///< the repository's, and the local ones that the job may go on from
  std::optional<StartFacts> facts_;  ///< if there is a repository
  Course course_;
  Source source_;
  std::set<std::string> tried_;  ///< by path and commit
  WarnOnce warn_once_;
};

}  // namespace cairn
