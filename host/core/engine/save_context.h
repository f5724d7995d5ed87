#pragma once

#include "base/clock.h"
#include "cairn/progress.h"
#include "config/name_template.h"
#include "engine/lane.h"
#include "plugin/library.h"
#include "state/tracked.h"

namespace cairn {

/// What the streams of a run share. Apart from the lanes and `saved`, it changes only while no save is in flight.
struct SaveContext {
  Store& store;  ///< has the folders that the config names
  PluginPath& plugins;
  Group& step_group;  ///< for the training thread
  Lane& durable;
  Mesh mesh;
  Tracked& tracked;
  Clock clock;
  double timeout = 0;
  bool dry_run = false;
  Path dir;
  std::string token;                  ///< the same on every rank, and different for each job
  Lane* local = nullptr;              ///< if any stream is local
  Path origin;                        ///< where the weights first came from, if they were loaded
  std::vector<Attachment> inherited;  ///< on rank 0: the side files that were loaded with those weights
  std::mutex saved_mutex;
  std::vector<SaveStats> saved;  ///< on rank 0: the commits that the loop has not been told of

  Lane& lane_of(const Stream& stream) const { return is_local(stream) ? *local : durable; }
};

/// Why and how a save is made.
struct SaveRequest {
  Progress progress;
  int64_t number = 0;  ///< among the job's saves
  Metrics metrics;
  Values values;  ///< those that the engine stores for itself
  SaveMode mode = SaveMode::sync;
  bool scheduled = false;
  bool required = false;  ///< its failure is raised whatever `on_error` says
};

}  // namespace cairn
