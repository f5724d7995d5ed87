#pragma once

#include <deque>

#include "base/environment.h"
#include "config/check_config.h"
#include "engine/scheduler.h"
#include "engine/signals.h"
#include "engine/start.h"
#include "engine/transfer_log.h"
#include "plugin/routing_store.h"
#include "repository/places.h"

namespace cairn {

/// What the engine takes from the world around it. Tests replace these to bring about faults and to move time.
struct EngineServices {
  Store& store = Store::local();  ///< for all but URLs
  Clock clock = steady_seconds;
  double patience = 5;  ///< seconds to wait for the run folder's lock, and for other ranks to see the folder
  std::function<std::unique_ptr<Repository>(Store&, const RunAddress&)> open_repository = cairn::open_repository;
  /// Makes a third group, which must outlive the engine. It is called only for a job with local streams and several
  /// ranks, once those have agreed on their configs.
  std::function<Group&()> connect_local_group;
  std::string host = host_name();
};

/// A config that has been checked, so that whoever is given one need not check it again.
struct CheckedConfig : Config {
  CheckedConfig(Config config) : Config(checked(std::move(config))) {}
};

/// A Checkpointer without LibTorch: see cairn/checkpointer.h for what the calls mean.
class Engine {
 public:
  Engine(CheckedConfig config, const Mesh& mesh, Group& step_group, Group& commit_group, Tracked& tracked,
         const EngineServices& services = {});
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  Start resume();
  void load_weights(const Path& checkpoint, const std::string& model);
  /// Gives models files as if those had come with their weights, so that the files of a later load replace them.
  void inherit(std::vector<Attachment> attachments) { adopt({}, std::move(attachments)); }
  void set_progress(const Progress& progress);
  void before_update();
  /// The same, but it begins no step: the state may be saved again without an end_step().
  void release_tensors();
  /// Lets the overlapped saves commit although no step follows. It is not collective.
  void keep_snapshots() { scheduler_.validate_alone(); }
  /// Throws now for tracked state that a later save would refuse. Collective.
  void check_state();
  StepResult end_step(const Step& step);
  void save(const std::string& stream);
  void finish();
  void keep_file(const std::string& name, std::function<std::string()> contents);
  void on_saved(std::function<void(const SaveStats&)> listener) { on_saved_ = std::move(listener); }

  bool started() const { return started_; }
  Progress progress() const { return scheduler_.progress(); }
  const Path& dir() const { return context_.dir; }
  bool resumable() const;
  /// Whether before_update() may have to wait, for a snapshot or for the other ranks.
  bool update_may_wait() const;
  /// Whether a snapshot awaits before_update().
  bool is_overlapping() const;
  std::vector<std::string> saving() const;

 private:
  void add_stream(Stream& stream);
  void open_local_lane(const EngineServices& services);
  void keep_files_soon();
  Loader loader();
  std::set<std::string> prepare_streams();
  void adopt(const Path& origin, std::vector<Attachment> attachments);
  void check_bases(bool from_origin);
  void check_origin_once();
  void require_started(std::string_view call) const;
  Ballot agree(Ballot mine);
  void agree_between_steps(Ballot::Call call, std::string_view name);
  void report_commits();

  Config config_;
  Config durable_config_;  ///< the same, without the local streams
  double patience_;
  std::optional<SignalWatch> signals_;
  PluginPath plugins_;
  TransferLog transfer_log_;
  RoutingStore store_;
  KeptFiles kept_files_{config_};
  std::unique_ptr<Repository> repository_;
  std::optional<Committer> committer_;         ///< on rank 0
  std::atomic<bool> will_keep_files_ = false;  ///< the durable lane has that in its queue
  Lane durable_;
  Alone alone_;
  std::optional<LocalLane> local_;
  SaveContext context_;
  std::deque<StreamSaver> savers_;
  Scheduler scheduler_{context_};
  std::function<void(const SaveStats&)> on_saved_;

  int64_t steps_of_this_job_ = 0;
  bool started_ = false;
  bool continued_ = false;  ///< from one of the run's own checkpoints
  bool origin_checked_ = false;
  bool mid_step_ = false;  ///< the state may be ahead of the step count
  bool stopped_ = false;
};

}  // namespace cairn
