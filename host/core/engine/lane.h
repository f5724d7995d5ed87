#pragma once

#include "base/thread_pool.h"
#include "engine/committer.h"
#include "engine/file_sharing.h"
#include "group/all_ranks.h"

namespace cairn {

/// Saves that are written one after another, on a thread and a group of their own. The durable streams share one lane,
/// and the local ones another, so that neither kind waits for the other.
///
/// The virtual calls are collective, and come from the lane's thread. A failure is thrown on every rank.
class Lane {
 public:
  Lane(Group& its_group, double timeout) : group(its_group), timeout_(timeout) {}
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  virtual ~Lane() = default;

  /// Runs `work` on rank 0, where it may use the repository and the committer.
  virtual void use_repository(const std::function<void()>& work) { run_on_rank_zero(group, timeout_, work); }
  /// Runs `work` on every rank, where it may read any file of the draft. Only rank 0 has the manifest.
  virtual void read_draft(const Location& draft, const Manifest& manifest, const std::function<void()>& work);
  /// Runs `work` on rank 0 after a save has failed, when other ranks may be gone.
  virtual void use_repository_after_failure(const std::function<void()>& work);
  /// For rank 0, within use_repository(), once the committer has committed a checkpoint.
  virtual void note_commit(const Summary& /*committed*/) {}

  Group& group;
  Repository* repository = nullptr;            ///< null only if there are no streams
  Committer* committer = nullptr;              ///< on rank 0
  std::map<std::string, FileSharing> sharing;  ///< by stream
  /// One thread, so that every rank commits in the same order.
  ThreadPool thread{1};

 private:
  double timeout_;
};

}  // namespace cairn
