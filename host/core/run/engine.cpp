#include "run/engine.h"

#include <algorithm>
#include <utility>

#include "base/checksum.h"
#include "base/environment.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "config/check_config.h"
#include "config/name_template.h"
#include "config/table.h"
#include "dry_run/overlay.h"
#include "group/stall_guard.h"
#include "group/together.h"

namespace cairn {
namespace {

std::unique_ptr<Plugin> plugin_for(const Config& config, const Stream& stream, PluginPath& plugins) {
  std::shared_ptr<const Library> library;
  check_key(config, stream_key(stream, "plugin"), ": ", [&] { library = plugins.load(stream.plugin); });
  return std::make_unique<Plugin>(library, stream.options, [&](const std::string& option) {
    return key_title(config, stream_key(stream, "options." + option));
  });
}

std::string outline(const Config& config, const Mesh& mesh) {
  std::string text = format_shape({mesh.data, mesh.tensor, mesh.pipeline, mesh.sharding, config.dir.empty()});
  for (const Stream& stream : config.streams) {
    text += join({stream.id, stream.plugin, std::to_string(static_cast<int>(stream.mode)), join(stream.models),
                  std::to_string(stream.staging_limit), std::to_string(static_cast<int>(stream.on_error))}) +
            ";";
  }
  return text;
}

/// Holds an error back until the rest of the work is done. Later ones are logged.
class FirstError {
 public:
  void attempt(const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      if (first_) log::error("{}", error.what());
      if (!first_) first_ = error;
    }
  }

  void rethrow() const {
    if (first_) throw Error(*first_);
  }

 private:
  std::optional<Error> first_;
};

Progress advanced(Progress progress, bool ends_epoch, bool ends_episode) {
  ++progress.step;
  progress.epoch_step = ends_epoch ? 0 : progress.epoch_step + 1;
  progress.epoch += ends_epoch ? 1 : 0;
  progress.episode += ends_episode ? 1 : 0;
  return progress;
}

}  // namespace

Engine::Engine(Config config, const Mesh& mesh, Group& step_group, Group& commit_group, Tracked& tracked,
               Surroundings surroundings)
    : config_(std::move(config)),
      surroundings_(std::move(surroundings)),
      overlay_(config_.dry_run ? make_overlay() : nullptr),
      plugins_(config_.plugin_dirs),
      context_{overlay_ ? *overlay_ : surroundings_.storage,
               plugins_,
               step_group,
               commit_group,
               mesh,
               tracked,
               config_.timeout,
               config_.dry_run} {
  if (config_.handle_signals) signals_.emplace();
  together(step_group, [&] {
    config_ = checked(std::move(config_));
    check_mesh(mesh, step_group.size());
    if (config_.dry_run) {
      if (step_group.size() > 1) fail(Kind::usage, "a dry run takes one rank, which stands for any number");
      // Its steps take no time.
      for (Stream& stream : config_.streams) stream.every.seconds = stream.every.overhead = 0;
    }
    for (const Stream& stream : config_.streams)
      lanes_.emplace_back(context_, stream, plugin_for(config_, stream, plugins_));
  });
  if (!same_everywhere(step_group, outline(config_, mesh))) {
    fail(Kind::usage, "the ranks have different streams or meshes. Give them all the same config.");
  }
  if (config_.dir.empty()) return;
  context_.dir = run_folder_of(config_);
  context_.token = broadcast(step_group, unique_token());
  on_leader(step_group, config_.timeout, [&] {
    context_.folder = &folder_.emplace(context_.storage, config_, context_.dir, surroundings_.patience);
  });
  if (lanes_.empty()) return;
  // Longer than the timeout, so that a rank which only waits for a stuck one gives up first, and names it.
  const StallGuard guard(2 * config_.timeout);
  check_shared_folder(step_group, context_.storage, context_.dir / config_.streams[0].id, context_.token,
                      std::min(surroundings_.patience, config_.timeout / 2));
}

Engine::~Engine() { discard_unvalidated(); }

Loader Engine::loader() {
  return {context_.storage, plugins_,        context_.step_group,   context_.mesh,
          context_.tracked, config_.timeout, config_.resume.partial};
}

bool Engine::resumable() const {
  return std::ranges::any_of(lanes_, [&](const Lane& lane) {
    return started_ ? lane.saver.complete() : lane.saver.resumable() && lane.saver.covers_tracked();
  });
}

std::vector<std::string> Engine::saving() const {
  std::vector<std::string> streams;
  for (const Lane& lane : lanes_) {
    if (lane.saver.saving()) streams.push_back(lane.saver.stream().id);
  }
  return streams;
}

void Engine::require_started(std::string_view call) const {
  if (!started_) fail(Kind::usage, "call resume() before {}(), even for a run that has nothing to resume", call);
}

Start Engine::resume() {
  if (started_) fail(Kind::usage, "resume() has been called already");
  Group& group = context_.step_group;
  std::set<std::string> lesser_streams;
  for (Lane& lane : lanes_) {
    const Stream& stream = lane.saver.stream();
    check_key(config_, stream_key(stream, "models"), " ", [&] { lane.saver.prepare(); });
    lane.saver.capture();
    if (!lane.saver.complete()) lesser_streams.insert(stream.id);
  }

  if (group.leads() && !lanes_.empty() && lesser_streams.size() == lanes_.size()) {
    log::warning("no stream stores all of the training state, so this run cannot be resumed");
  }

  std::optional<StartChoice> choice;
  on_leader(group, config_.timeout,
            [&] { choice.emplace(context_.storage, config_, context_.folder, lesser_streams); });
  const Started started = start_run(loader(), context_.folder, choice ? &*choice : nullptr);
  started_ = true;
  progress_ = started.start;
  metrics_ = started.metrics;
  adopt(started.resumed ? Path(origin_in(started.values)) : started.start.checkpoint, started.attachments);

  continued_ = started.resumed && any_rank(group, choice && choice->continues());
  check_bases(false);
  if (started.resumed) resume_schedules(started.values);
  last_step_end_ = surroundings_.clock();
  return started.start;
}

void Engine::resume_schedules(const Values& values) {
  Group& group = context_.step_group;
  for (Lane& lane : lanes_) {
    std::set<int64_t> steps;
    on_leader(group, config_.timeout, [&] { steps = folder_->steps_of(lane.saver.stream()); });
    lane.was_on_disk = any_rank(group, steps.contains(progress_.step));
    lane.trigger.restore(values, lane.values_prefix());
    // A crash between two streams' commits of one step must not leave a hole in the second.
    const bool got_there = any_rank(group, steps.lower_bound(progress_.step) != steps.end());
    lane.scheduled = continued_ && !got_there && values.contains(lane.values_prefix() + "due");
  }
  save_now();
}

void Engine::load_weights(const Path& checkpoint, const std::string& model) {
  for (Lane& lane : lanes_) lane.scheduled = lane.scheduled && !mid_step_;
  save_now();
  Group& group = context_.step_group;
  const std::vector<std::string> models = context_.tracked.models();
  if (!model.empty() && !any_rank(group, std::ranges::count(models, model) > 0)) {
    fail(Kind::usage, "no model '{}' is tracked. {}", model, suggestion(model, models));
  }
  Path path;
  on_leader(group, config_.timeout, [&] { path = resolve_checkpoint(context_.storage, expand_home(checkpoint)); });
  path = broadcast(group, path);
  adopt(path, loader().load(path, LoadMode::weights, model).attachments);
  if (group.leads()) log::info("loaded the weights of {}", path.string());
  for (Lane& lane : lanes_) {
    lane.saver.forget_saved_step();
    lane.scheduled = lane.was_on_disk = false;
  }
}

void Engine::adopt(const Path& origin, std::vector<Attachment> attachments) {
  if (!origin.empty()) context_.origin = normal_path(origin);
  for (Attachment& attachment : attachments) put_attachment(context_.inherited, std::move(attachment));
}

void Engine::check_bases(bool from_origin) {
  for (Lane& lane : lanes_) {
    if (lane.saver.base_choice().folder.empty() != from_origin) continue;
    try {
      check_key(config_, stream_key(lane.saver.stream(), "options"), ": ", [&] { lane.saver.check_base(); });
    } catch (const Error& error) {
      // An export must never keep a run from going on. Its saves will be full ones.
      if (!continued_) throw;
      if (context_.step_group.leads()) log::warning("{}", error.what());
    }
  }
}

/// Not in resume(), since load_weights() may give the run its origin after that.
void Engine::check_origin_once() {
  if (!std::exchange(origin_checked_, true)) check_bases(true);
}

void Engine::before_update() {
  require_started("before_update");
  check_origin_once();
  mid_step_ = true;
  validate_all();
}

/// In the order of the commits, since a snapshot that streams waits for those before it.
void Engine::validate_all() {
  for (Lane& lane : lanes_) {
    if (!lane.saver.awaits_validation()) continue;
    const double start = surroundings_.clock();
    lane.saver.validate();
    lane.blocked += surroundings_.clock() - start;
  }
}

StepResult Engine::end_step(const Step& step) {
  require_started("end_step");
  mid_step_ = false;
  const double now = surroundings_.clock();
  Tick tick{advanced(progress_, step.ends_epoch, step.ends_episode), step.ends_epoch, step.ends_episode,
            now - std::exchange(last_step_end_, now)};
  Ballot mine{.stop = step.stop,
              .signal = signals_ ? signals_->take() : 0,
              .ends_epoch = step.ends_epoch,
              .ends_episode = step.ends_episode};
  for (Lane& lane : lanes_) {
    if (lane.saver.awaits_validation()) {
      lane.saver.reject(Error(Kind::usage,
                              "the next step ended with no call to before_update(), so the snapshot may mix two steps. "
                              "Call it ahead of the optimizer's step, or use mode = \"async\"."));
    }
    tick.blocked = std::exchange(lane.blocked, 0);
    tick.saving = lane.saver.in_flight();
    mine.due.push_back(lane.trigger.due(tick));
  }

  const Ballot ballot = agree(std::move(mine));
  progress_ = advanced(progress_, ballot.ends_epoch, ballot.ends_episode);
  metrics_ = step.metrics;
  stopped_ = ballot.stop || ballot.signal != 0;
  for (size_t i = 0; i < lanes_.size(); ++i) {
    lanes_[i].scheduled = ballot.due[i];
    lanes_[i].was_on_disk = false;
  }

  if (ballot.signal != 0 && context_.step_group.leads()) {
    log::info("got {}: stopping after step {}", signal_name(ballot.signal), progress_.step);
  }
  if (stopped_) {
    save_now([](const Lane& lane) { return lane.saver.resumable(); });
  } else {
    if (ballot.failed) settle_all();
    begin_scheduled_saves();
  }
  tell_of_commits();
  return {stopped_, ballot.signal};
}

void Engine::save(const std::string& stream) {
  std::vector<std::string> ids;
  ids.reserve(config_.streams.size());
  for (const Stream& known : config_.streams) ids.push_back(known.id);
  if (stream.empty() ? ids.empty() : std::ranges::count(ids, stream) == 0) {
    fail(Kind::usage, "there is no stream{} to save in. {}", stream.empty() ? "" : " '" + stream + "'",
         suggestion(stream, ids));
  }
  agree_between_steps(Ballot::Call::save, "save");
  save_now([&](const Lane& lane) { return stream.empty() || lane.saver.stream().id == stream; });
  tell_of_commits();
}

void Engine::finish() {
  agree_between_steps(Ballot::Call::finish, "finish");
  save_now([&](const Lane& lane) { return !lane.was_on_disk && (!stopped_ || lane.saver.resumable()); });
  tell_of_commits();
}

Ballot Engine::agree(Ballot mine) {
  mine.failed = std::ranges::any_of(lanes_, [](const Lane& lane) { return lane.saver.failed(); });
  mine.due.resize(lanes_.size());
  check_origin_once();
  return vote(context_.step_group, mine);
}

void Engine::agree_between_steps(Ballot::Call call, std::string_view name) {
  require_started(name);
  if (mid_step_) {
    fail(Kind::usage, "call end_step() before {}(): after before_update(), the state may be ahead of the step count",
         name);
  }
  agree({.call = call});
}

void Engine::begin_scheduled_saves() {
  for (Lane& lane : lanes_) {
    if (lane.scheduled) lane.trigger.saved();
  }
  for (Lane& lane : lanes_) {
    if (lane.scheduled) begin_save(lane, lane.saver.stream().mode, false);
  }
}

/// Saves the streams that are required or scheduled, and leaves no save in flight: one that was still overlapped is
/// dropped and made afresh. This may be the run's last chance, so one's failure does not keep the others from saving.
void Engine::save_now(const std::function<bool(const Lane&)>& required) {
  discard_unvalidated();
  FirstError failures;
  failures.attempt([&] { settle_all(); });
  for (Lane& lane : lanes_) {
    const bool is_required = required && required(lane);
    if ((!is_required && !lane.scheduled) || lane.saver.saved_step() == progress_.step) continue;
    lane.trigger.saved();
    failures.attempt([&] { begin_save(lane, SaveMode::sync, is_required); });
  }
  failures.rethrow();
}

void Engine::begin_save(Lane& lane, SaveMode mode, bool required) {
  const double start = surroundings_.clock();
  const double blocked_before = lane.blocked;
  lane.saver.begin({progress_, metrics_, own_values(), mode, lane.scheduled, required});
  if (lane.saver.holds_training()) validate_all();
  if (mode == SaveMode::sync) lane.saver.settle();
  lane.blocked = blocked_before + surroundings_.clock() - start;
}

void Engine::tell_of_commits() {
  std::unique_lock lock(context_.saved_mutex);
  const std::vector<SaveStats> commits = std::exchange(context_.saved, {});
  lock.unlock();
  for (const SaveStats& saved : commits) {
    if (on_saved_) on_saved_(saved);
  }
}

Values Engine::own_values() const {
  Values values;
  if (!context_.origin.empty()) values[kOriginValue] = context_.origin.string();
  for (const Lane& lane : lanes_) {
    lane.trigger.store(values, lane.values_prefix());
    if (lane.scheduled) values[lane.values_prefix() + "due"] = true;
  }
  return values;
}

void Engine::discard_unvalidated() {
  for (Lane& lane : lanes_) lane.saver.reject(Error(Kind::cancelled, "its snapshot was never validated"));
}

void Engine::settle_all() {
  FirstError failures;
  for (Lane& lane : lanes_) failures.attempt([&] { lane.saver.settle(); });
  failures.rethrow();
}

}  // namespace cairn
