#pragma once

#include <deque>

#include "run/ballot.h"
#include "run/signals.h"
#include "run/start.h"
#include "run/stream_saver.h"
#include "run/trigger.h"

namespace cairn {

/// What tests replace to bring about faults and to move time.
struct Surroundings {
  Storage& storage = Storage::local();
  Clock clock = steady_seconds;
  double patience = 5;  ///< seconds to wait for the run folder's lock, and for other ranks to see the folder
};

/// A Checkpointer without LibTorch: see cairn/checkpointer.h for what the calls mean.
class Engine {
 public:
  Engine(Config config, const Mesh& mesh, Group& step_group, Group& commit_group, Tracked& tracked,
         Surroundings surroundings = {});
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  Start resume();
  void load_weights(const Path& checkpoint, const std::string& model);
  void before_update();
  StepResult end_step(const Step& step);
  void save(const std::string& stream);
  void finish();
  void on_saved(std::function<void(const SaveStats&)> listener) { on_saved_ = std::move(listener); }

  bool started() const { return started_; }
  Progress progress() const { return progress_; }
  const Path& dir() const { return context_.dir; }
  bool resumable() const;
  std::vector<std::string> saving() const;

 private:
  struct Lane {
    Lane(SaveContext& context, const Stream& stream, std::unique_ptr<Plugin> plugin)
        : saver(context, stream, std::move(plugin)), trigger(stream.every) {}

    std::string values_prefix() const { return "cairn/streams/" + saver.stream().id + "/"; }

    StreamSaver saver;
    Trigger trigger;
    double blocked = 0;        ///< seconds, since the last step ended
    bool scheduled = false;    ///< at the step that last ended
    bool was_on_disk = false;  ///< the stream had that step when the run resumed
  };

  Loader loader();
  void resume_schedules(const Values& values);
  void adopt(const Path& origin, std::vector<Attachment> attachments);
  void check_bases(bool from_origin);
  void check_origin_once();
  void require_started(std::string_view call) const;
  Ballot agree(Ballot mine);
  void agree_between_steps(Ballot::Call call, std::string_view name);
  void begin_scheduled_saves();
  void save_now(const std::function<bool(const Lane&)>& required = {});
  void begin_save(Lane& lane, SaveMode mode, bool required);
  void validate_all();
  void tell_of_commits();
  Values own_values() const;
  void discard_unvalidated();
  void settle_all();

  Config config_;
  Surroundings surroundings_;
  std::unique_ptr<Storage> overlay_;  ///< in a dry run
  std::optional<SignalWatch> signals_;
  PluginPath plugins_;
  std::optional<RunFolder> folder_;
  SaveContext context_;
  std::deque<Lane> lanes_;
  std::function<void(const SaveStats&)> on_saved_;

  bool started_ = false;
  bool continued_ = false;  ///< from one of the run's own checkpoints
  bool origin_checked_ = false;
  bool mid_step_ = false;  ///< between before_update() and end_step()
  bool stopped_ = false;
  Progress progress_;
  Metrics metrics_;
  double last_step_end_ = 0;
};

}  // namespace cairn
