#pragma once

#include "base/activity.h"
#include "base/thread_pool.h"
#include "engine/committer.h"
#include "engine/file_sharing.h"
#include "group/all_ranks.h"
#include "store/mirror.h"

namespace cairn {

/// Saves that are written one after another, on a thread and a group of their own. The durable streams share one lane,
/// and the local ones another, so that neither kind waits for the other.
///
/// The virtual calls are collective, and come from the lane's thread. A failure is thrown on every rank.
class Lane {
 public:
  Lane(Group& its_group, double timeout, Work work) : group(its_group), timeout_(timeout), work_(work) {}
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  virtual ~Lane() = default;

  /// These two are for any other thread.
  std::future<void> submit(std::function<void()> task) { return thread_.submit(counted_as(work_, std::move(task))); }
  void wait_until_idle() {
    submit([] {}).wait();
  }

  /// Runs `work` on rank 0, where it may use the repository and the committer.
  virtual void use_repository(const std::function<void()>& work) { run_on_rank_zero(group, timeout_, work); }
  /// Has every rank write its files of a draft. With `may_wait`, the writing may be slowed to save time later.
  virtual void write_draft(const Stream& stream, const Location& draft, bool may_wait, const WriteFiles& write);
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

 private:
  double timeout_;
  Work work_;
  /// One thread, so that every rank commits in the same order.
  ThreadPool thread_{1};
};

}  // namespace cairn
