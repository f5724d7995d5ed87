// The things that happen to a folder of checkpoints, each of which the sweeps interrupt at every call.
#pragma once

#include "faults/mount.h"
#include "faults/scene.h"

namespace cairn::test {

struct Story {
  using Act = std::function<Errors(Mount&, Ledger&)>;

  int ranks = 1;
  Disk disk;          ///< at the start
  Promises promises;  ///< made before the start
  Shelf shelf;
  Act act;
  Act restart;           ///< what a user does next, which must work whatever has become of `act`
  bool goes_on = false;  ///< no single fault in a save may end it
  /// For a run with a local stream. If that goes on, faults strike only the hosts' disks, and none may end the run.
  std::optional<HostShelves> hosts;
  bool has_only_local_stream = false;  ///< so a fault that lasts must fail its last save

  /// These two check the shelf and the hosts.
  void audit(FileSystem& storage, const Promises& promised) const;
  void require_tidy(FileSystem& storage, const std::vector<Path>& spared = {}) const;
};

StorageOfRank storage_of(Mount& mount);
/// Gives `before` this job as its act, and the next as its restart.
Story run_of(const Scene& scene, const Config& config, const Stint& stint, Story before);
/// With the disk and promises that acting it out leaves, once all is synced.
Story after(Story story);

/// Makes the run folder, and saves steps 0 and 1.
Story first_run(const Scene& scene);
/// Resumes if it can, overwrites a checkpoint, saves further steps and prunes.
Story second_run(const Scene& scene);
/// Trains for three steps with on_error = "continue".
Story going_on(const Scene& scene);
/// Saves steps 0 to 3 with a model that never changes, so that the last two share its files with those that they
/// supersede. It goes on after a failed save, as going_on() does.
Story sharing(const Scene& scene);
/// Saves with too little room for a snapshot, so that training waits while the rest is written.
Story little_staging(const Scene& scene);
/// Starts from step 0 by name, so that step 1 is abandoned and has to make way.
Story rollback(const Scene& scene);
/// Finds step 1 damaged, falls back, and saves it again.
Story fallback(const Scene& scene);
/// Starts where a second run was killed: with the old checkpoint aside, with both, and while it deleted the old.
std::vector<Story> recoveries(const Scene& scene);
/// Loads the stream's newest checkpoint by naming the stream.
Story loading(const Scene& scene);
/// Converts a checkpoint to the format, in place of an older conversion.
Story conversion(const Scene& scene);
/// Unpacks an export, in place of an older one.
Story unpacking(const Scene& scene);

}  // namespace cairn::test
