#pragma once

#include "base/clock.h"
#include "base/thread_pool.h"
#include "cairn/progress.h"
#include "engine/committer.h"
#include "engine/file_sharing.h"
#include "group/group.h"
#include "plugin/library.h"
#include "state/tracked.h"

namespace cairn {

/// What the streams of a run share. Apart from `sharing` and `saved`, it changes only while no save is in flight.
struct SaveContext {
  Store& store;  ///< has the folders that the config names
  PluginPath& plugins;
  Group& step_group;    ///< for the training thread
  Group& commit_group;  ///< for the background thread
  Mesh mesh;
  Tracked& tracked;
  Clock clock;
  double timeout = 0;
  bool dry_run = false;
  Path dir;
  std::string token;                           ///< the same on every rank, and different for each job
  Repository* repository = nullptr;            ///< null only if there are no streams
  Committer* committer = nullptr;              ///< on rank 0
  Path origin;                                 ///< where the weights first came from, if they were loaded
  std::vector<Attachment> inherited;           ///< on rank 0: the side files that were loaded with those weights
  std::map<std::string, FileSharing> sharing;  ///< by stream, for the background thread
  std::mutex saved_mutex;
  std::vector<SaveStats> saved;  ///< on rank 0: the commits that the loop has not been told of
  /// One thread, so that every rank commits in the same order.
  ThreadPool background{1};
};

/// Why and how a save is made.
struct SaveRequest {
  Progress progress;
  Metrics metrics;
  Values values;  ///< those that the engine stores for itself
  SaveMode mode = SaveMode::sync;
  bool scheduled = false;
  bool required = false;  ///< its failure is raised whatever `on_error` says
};

}  // namespace cairn
