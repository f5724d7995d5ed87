#include "engine/engine.h"

#include <algorithm>
#include <utility>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "base/try_to.h"
#include "base/user_path.h"
#include "config/name_template.h"
#include "engine/startup_checks.h"
#include "group/all_ranks.h"
#include "group/stall_guard.h"
#include "repository/memory/memory_repository.h"
#include "repository/resolve.h"

namespace cairn {

Engine::Engine(CheckedConfig config, const Mesh& mesh, Group& step_group, Group& commit_group, Tracked& tracked,
               const EngineServices& services)
    : config_(std::move(config)),
      patience_(services.patience),
      plugins_(config_.plugin_dirs),
      store_(plugins_, services.store,
             step_group.leads() ? [this](uint64_t bytes) { transfer_log_.add(bytes); } : OnTransfer()),
      durable_(commit_group, config_.timeout, Work::ordinary),
      context_{.store = store_,
               .plugins = plugins_,
               .step_group = step_group,
               .durable = durable_,
               .mesh = mesh,
               .tracked = tracked,
               .clock = services.clock,
               .timeout = config_.timeout,
               .dry_run = config_.dry_run} {
  if (config_.handle_signals) signals_.emplace();
  run_briefly_on_all_ranks(step_group, [&] {
    check_mesh(mesh, step_group.size());
    if (config_.dry_run && mesh.size() > 1) fail(Kind::usage, "a dry run takes one rank, which stands for any number");
    for (Stream& stream : config_.streams) add_stream(stream);
  });
  check_same_config(context_, config_);
  if (config_.dir.empty()) return;
  context_.dir = run_folder_of(config_);
  context_.token = broadcast(step_group, unique_token());
  durable_config_ = config_;
  if (std::erase_if(durable_config_.streams, is_local) > 0) open_local_lane(services);
  run_briefly_on_all_ranks(step_group, [&] {
    repository_ = services.open_repository(context_.store, {durable_config_, context_.dir, services.patience});
    if (config_.dry_run) repository_ = make_memory_repository(std::move(repository_));
    durable_.repository = repository_.get();
  });
  run_on_rank_zero(step_group, config_.timeout, [&] {
    refuse_host_folder(store_, durable_config_);
    repository_->lease();
    durable_.committer = &committer_.emplace(durable_config_, *repository_, &kept_files_);
  });
  // Each by itself, since a stream's folder may be a link to another disk.
  for (const Stream& stream : durable_config_.streams) check_shared_folder(context_, stream, services.patience);
}

void Engine::open_local_lane(const EngineServices& services) {
  Group& group = context_.step_group.size() > 1 ? services.connect_local_group() : alone_;
  context_.local = &local_.emplace(group, config_, services.host, [this] { keep_files_soon(); });
}

/// The run folder is the durable lane's, and may be slow. So a local commit does not wait for the files to be kept.
void Engine::keep_files_soon() {
  if (will_keep_files_.exchange(true)) return;
  durable_.submit([this] {
    will_keep_files_ = false;
    const StallGuard guard(config_.timeout);
    try_to("update the run folder's files", [&] { kept_files_.write(*repository_); });
  });
}

void Engine::add_stream(Stream& stream) {
  // A dry run's steps take no time.
  if (config_.dry_run) stream.every.seconds = stream.every.overhead = 0;
  std::shared_ptr<const Library> library;
  check_key(config_, stream_key(stream, "plugin"), ": ", [&] {
    library = plugins_.load(stream.plugin);
    library->require_writable();
  });
  auto plugin = std::make_unique<Plugin>(library, stream.options, [&](const std::string& option) {
    return key_title(config_, stream_key(stream, "options." + option));
  });
  if (is_local(stream) && (!library->resumable() || plugin->base_choice().kind != BaseChoice::Kind::none)) {
    fail(Kind::usage,
         "{} needs checkpoints that training can resume from by themselves, and those of {} are not. Use "
         "zero_sharded or ddp_full.",
         key_title(config_, stream_key(stream, "local")), stream.plugin);
  }
  // One rank stands for all hosts, and this machine need not have their disks.
  if (config_.dry_run) stream.local = {};
  scheduler_.add(savers_.emplace_back(context_, stream, std::move(plugin)));
}

Loader Engine::loader() {
  Loader loader{context_.store,   plugins_,        context_.step_group,   context_.mesh,
                context_.tracked, config_.timeout, config_.resume.partial};
  if (!config_.resume.divide) loader.relay.least_bytes = UINT64_MAX;
  return loader;
}

bool Engine::resumable() const {
  return std::ranges::any_of(savers_, [&](const StreamSaver& saver) {
    return started_ ? saver.complete() : saver.resumable() && saver.covers_tracked();
  });
}

bool Engine::update_may_wait() const {
  return !origin_checked_ || std::ranges::any_of(savers_, &StreamSaver::validation_may_wait);
}

bool Engine::is_overlapping() const { return std::ranges::any_of(savers_, &StreamSaver::awaits_validation); }

std::vector<std::string> Engine::saving() const {
  std::vector<std::string> streams;
  for (const StreamSaver& saver : savers_) {
    if (saver.saving()) streams.push_back(saver.stream().id);
  }
  return streams;
}

void Engine::require_started(std::string_view call) const {
  if (!started_) fail(Kind::usage, "call resume() before {}(), even for a run that has nothing to resume", call);
}

Start Engine::resume() {
  if (started_) fail(Kind::usage, "resume() has been called already");
  Group& group = context_.step_group;
  const std::set<std::string> non_resumable_streams = prepare_streams();
  std::optional<StartSearch> search;
  run_on_rank_zero(group, config_.timeout,
                   [&] { search.emplace(context_.store, config_, repository_.get(), non_resumable_streams); });
  if (local_) {
    local_->open(store_, *repository_, search ? search->run_id() : "", patience_);
    if (search) search->look_on_hosts(local_->checkpoints());
  }
  const Started started =
      start_run(loader(), durable_.committer, local_ ? &*local_ : nullptr, search ? &*search : nullptr);
  started_ = true;
  scheduler_.start_at(started.start, started.metrics);
  adopt(started.resumed ? Path(origin_in(started.values)) : started.start.checkpoint, started.attachments);

  continued_ = started.resumed && any_rank(group, search && search->continues());
  check_bases(false);
  if (started.resumed) scheduler_.resume(started.values, continued_, started.is_local);
  if (local_) local_->restore_copies();
  if (started.resumed) scheduler_.make_up_missed_saves();
  Start start = started.start;
  start.finished = scheduler_.finished();
  return start;
}

/// Gives the streams that do not hold the complete state.
std::set<std::string> Engine::prepare_streams() {
  std::set<std::string> non_resumable_streams;
  for (StreamSaver& saver : savers_) {
    check_key(config_, stream_key(saver.stream(), "models"), " ", [&] { saver.prepare(); });
    saver.capture();
    if (!saver.complete()) non_resumable_streams.insert(saver.stream().id);
  }
  if (context_.step_group.leads() && !savers_.empty() && non_resumable_streams.size() == savers_.size()) {
    log::warning("no stream stores all of the training state, so this run cannot be resumed");
  }
  const auto is_complete = [&](const Stream& stream) { return !non_resumable_streams.contains(stream.id); };
  if (context_.step_group.leads() && local_ && std::ranges::none_of(durable_config_.streams, is_complete)) {
    log::warning(
        "only local streams store the training state, so this run is lost if it loses too many hosts. Add a "
        "stream without `local`.");
  }
  return non_resumable_streams;
}

void Engine::load_weights(const Path& checkpoint, const std::string& model) {
  scheduler_.save_before_load(mid_step_);
  Group& group = context_.step_group;
  const std::vector<std::string> models = context_.tracked.models();
  if (!model.empty() && !any_rank(group, std::ranges::count(models, model) > 0)) {
    fail(Kind::usage, "no model '{}' is tracked. {}", model, suggestion(model, models));
  }
  Path path;
  run_on_rank_zero(group, config_.timeout, [&] { path = resolve_checkpoint(context_.store, place_path(checkpoint)); });
  path = broadcast(group, path);
  adopt(path, loader().load(path, LoadMode::weights, model).attachments);
  if (group.leads()) log::info("loaded the weights of {}", path.string());
  scheduler_.forget_saves();
}

void Engine::adopt(const Path& origin, std::vector<Attachment> attachments) {
  if (!origin.empty()) context_.origin = normal_path(origin);
  for (Attachment& attachment : attachments) put_attachment(context_.inherited, std::move(attachment));
}

void Engine::check_bases(bool from_origin) {
  for (StreamSaver& saver : savers_) {
    if (saver.base_choice().folder.empty() != from_origin) continue;
    try {
      check_key(config_, stream_key(saver.stream(), "options"), ": ", [&] { saver.check_base(); });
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

void Engine::set_progress(const Progress& progress) {
  require_started("set_progress");
  scheduler_.set_progress(progress);
}

void Engine::before_update() {
  require_started("before_update");
  check_origin_once();
  mid_step_ = true;
  scheduler_.validate_all();
}

void Engine::release_tensors() {
  require_started("before_update");
  check_origin_once();
  scheduler_.validate_all();
}

void Engine::check_state() {
  if (!savers_.empty()) run_briefly_on_all_ranks(context_.step_group, [&] { context_.tracked.capture({}); });
}

StepResult Engine::end_step(const Step& step) {
  require_started("end_step");
  mid_step_ = true;
  const Ballot ballot = agree({.stop = step.stop,
                               .finished = step.finished,
                               .signal = signals_ ? signals_->take() : 0,
                               .ends_epoch = step.ends_epoch,
                               .ends_episode = step.ends_episode,
                               .due = scheduler_.due(step)});
  scheduler_.count(ballot, step.metrics);
  mid_step_ = false;

  stopped_ = ballot.stop || ballot.finished || ballot.signal != 0;
  if (ballot.signal != 0 && context_.step_group.leads()) {
    log::info("got {}: stopping after step {}", signal_name(ballot.signal), progress().step);
  }
  stopped_ ? scheduler_.save_to_stop() : scheduler_.begin_due_saves(ballot.failed);
  ++steps_of_this_job_;
  // An optimizer's state appears with its first update, and mixed precision may skip the first few.
  if (!stopped_ && (steps_of_this_job_ == 1 || steps_of_this_job_ == 10)) {
    for (StreamSaver& saver : savers_) saver.prepare_staging();
  }
  report_commits();
  return {stopped_, ballot.signal};
}

void Engine::save(const std::string& stream) {
  std::vector<std::string> ids(config_.streams.size());
  std::ranges::transform(config_.streams, ids.begin(), &Stream::id);
  if (stream.empty() ? ids.empty() : std::ranges::count(ids, stream) == 0) {
    fail(Kind::usage, "there is no stream{} to save in. {}", stream.empty() ? "" : " '" + stream + "'",
         suggestion(stream, ids));
  }
  agree_between_steps(Ballot::Call::save, "save");
  scheduler_.save(stream);
  report_commits();
}

void Engine::finish() {
  agree_between_steps(Ballot::Call::finish, "finish");
  scheduler_.save_to_finish(stopped_);
  report_commits();
  if (repository_) {
    run_on_rank_zero(context_.step_group, config_.timeout, [&] {
      durable_.wait_until_idle();
      kept_files_.write(*repository_);
    });
  }
  const bool will_go_on = stopped_ && !scheduler_.finished();
  if (local_ && !will_go_on && scheduler_.is_state_durable()) {
    local_->clean_up();
    scheduler_.forget_local_saves();
  }
}

void Engine::keep_file(const std::string& name, std::function<std::string()> contents) {
  if (!repository_) fail(Kind::usage, "keep_file() needs a run folder. Set run.dir.");
  kept_files_.add(name, std::move(contents));
}

Ballot Engine::agree(Ballot mine) {
  mine.failed = std::ranges::any_of(savers_, &StreamSaver::failed);
  mine.due.resize(savers_.size());
  check_origin_once();
  return vote(context_.step_group, mine);
}

void Engine::agree_between_steps(Ballot::Call call, std::string_view name) {
  require_started(name);
  if (mid_step_) {
    fail(Kind::usage, "call end_step() before {}(): until it has succeeded, the state may be ahead of the step count",
         name);
  }
  agree({.call = call});
}

void Engine::report_commits() {
  std::unique_lock lock(context_.saved_mutex);
  const std::vector<SaveStats> commits = std::exchange(context_.saved, {});
  lock.unlock();
  for (const SaveStats& saved : commits) {
    if (on_saved_) on_saved_(saved);
  }
}

}  // namespace cairn
