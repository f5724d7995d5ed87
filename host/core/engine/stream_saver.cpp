#include "engine/stream_saver.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/delta_base.h"
#include "engine/dry_run.h"
#include "group/all_ranks.h"
#include "save/size_limits.h"

namespace cairn {

StreamSaver::StreamSaver(SaveContext& context, const Stream& stream, std::unique_ptr<Plugin> plugin)
    : context_(context), stream_(stream), plugin_(std::move(plugin)) {}

StreamSaver::~StreamSaver() {
  try {
    wait_for_commit();
  } catch (const std::exception& error) {
    log::error("{}", error.what());
  }
}

void StreamSaver::prepare() {
  Group& group = context_.step_group;
  const std::vector<std::string> tracked = context_.tracked.names();
  for (const std::string& model : stream_.models) {
    if (any_rank(group, std::ranges::count(tracked, model) > 0)) continue;
    fail(Kind::usage, "names '{}', which is not tracked. {}", model, suggestion(model, tracked));
  }
  complete_ = !any_rank(group, !covers_tracked()) && resumable();
  if (is_local(stream_) && !complete_) {
    fail(Kind::usage, "leaves out some of what is tracked, so no job could resume from this local stream. Remove it.");
  }
}

bool StreamSaver::selects(const std::string& name) const {
  return stream_.models.empty() || std::ranges::count(stream_.models, name) > 0;
}

bool StreamSaver::covers_tracked() const {
  return std::ranges::all_of(context_.tracked.names(), [&](const std::string& name) { return selects(name); });
}

LocalState StreamSaver::capture() {
  LocalState state;
  run_briefly_on_all_ranks(context_.step_group, [&] { state = capture_on_this_rank(); });
  update_plan(state);
  return state;
}

LocalState StreamSaver::capture_on_this_rank() {
  LocalState state = context_.tracked.capture(stream_.models);
  if (resumable()) return state;
  std::vector<TensorInfo*> infos(state.tensors.size());
  std::ranges::transform(state.tensors, infos.begin(), [](LocalTensor& tensor) { return &tensor.info; });
  use_export_names(infos);
  return state;
}

bool StreamSaver::is_planned(const LocalState& state) const {
  return plan_ && std::ranges::equal(plan_->declarations, state.tensors, std::equal_to<Declaration>());
}

void StreamSaver::update_plan(const LocalState& state) {
  Group& group = context_.step_group;
  if (!any_rank(group, !is_planned(state))) return;
  plan_.reset();
  forget_staged_weights();
  Plan plan = make_plan(group, context_.mesh, *plugin_, {state.tensors.begin(), state.tensors.end()});
  check_size_limits(group, plan, state, resumable(), attachments());
  plan_ = std::move(plan);
  if (streams_while_training_waits() && stream_.mode != SaveMode::sync && group.leads()) {
    log::info("{} saves while training waits, since one rank writes all of it. A smaller max_shard_size avoids that.",
              stream_.id);
  }
}

void StreamSaver::prepare_staging() {
  const auto& [steps, epochs, episodes, seconds, overhead] = stream_.every;
  const bool has_schedule = steps > 0 || epochs > 0 || episodes > 0 || seconds > 0 || overhead > 0;
  // Only rank 0's schedule counts.
  if (context_.dry_run || saves_begun_ > 0 || stream_.mode == SaveMode::sync ||
      !any_rank(context_.step_group, context_.step_group.leads() && has_schedule)) {
    return;
  }
  // Whatever fails here fails again in the save, where `on_error` applies.
  const std::optional<Error> failure = failure_of([&] {
    const LocalState state = capture();
    const LiveTensors tensors(*plan_, state.tensors, staging_area_.bounce);
    const Snapshot::Terms terms = terms_for(stream_.mode);
    staging_area_.prepare(lay_out_staging(*plan_, tensors, terms.mode, terms.staging_limit).size, tensors.devices());
  });
  if (failure) log::debug("{} cannot prepare its first save: {}", stream_.id, failure->what());
}

Snapshot::Terms StreamSaver::terms_for(SaveMode mode) const {
  return {.mode = streams_while_training_waits() ? SaveMode::sync : mode,
          .staging_limit = static_cast<uint64_t>(stream_.staging_limit),
          .read_again = base_choice().kind != BaseChoice::Kind::none,
          .frozen_is_constant = stream_.frozen_is_constant};
}

void StreamSaver::check_base() { check_base_folder(context_, plugin_->base_choice(), *plan_.value().stored); }

std::vector<Attachment> StreamSaver::attachments() const {
  std::vector<Attachment> attachments = context_.inherited;
  for (Attachment& attachment : context_.tracked.attachments()) put_attachment(attachments, std::move(attachment));
  std::erase_if(attachments, [&](const Attachment& attachment) { return !selects(attachment.model); });
  return attachments;
}

void StreamSaver::begin(const SaveRequest& request, StreamSaver* lender) {
  if (context_.dry_run) {
    context_.saved.push_back(
        pretend_to_save(context_, stream_, base_choice(), *plan_.value().stored, resumable(), complete_, request));
    saved_step_ = request.progress.step;
    return;
  }
  const double asked = context_.clock();
  wait_for_last_save();
  saving_ = true;
  try {
    save_ = take_snapshot(request, lender);
  } catch (const Error& error) {
    saving_ = false;
    count_blocked(asked);
    return raise_or_log(request, error);
  }
  saved_step_ = request.progress.step;
  save_->asked = asked;
  save_->blocked = count_blocked(asked);
  save_->done = context_.lane_of(stream_).submit([this, &save = *save_] { in_background(save); });
  if (!save_->own_snapshot) lender->save_->borrowers.push_back(save_->done);
  if (request.mode != SaveMode::overlap && !holds_training()) validate();
}

void StreamSaver::wait_for_last_save() {
  if (!in_flight() || !context_.step_group.leads()) return wait_for_commit();
  const int64_t step = save_->order.request.progress.step;
  const double start = context_.clock();
  wait_for_commit();
  log::info("{} is due more often than it can be saved: training waited {:.2f} s for the save of step {}", stream_.id,
            context_.clock() - start, step);
}

/// Captures the state. If the plan still fits on every rank, as it nearly always does, this takes one collective.
std::unique_ptr<Snapshot> StreamSaver::set_up_snapshot(SaveMode mode, LocalState& state) {
  Group& group = context_.step_group;
  std::unique_ptr<Snapshot> snapshot;
  const auto set_up = [&] {
    snapshot = std::make_unique<Snapshot>(group, *plan_, state.tensors, terms_for(mode), staging_area_);
  };
  const std::optional<Error> failure = failure_of([&] {
    state = capture_on_this_rank();
    if (is_planned(state)) set_up();
  });
  if (!any_rank(group, snapshot == nullptr)) return snapshot;
  snapshot.reset();
  run_briefly_on_all_ranks(group, [&] {
    if (failure) throw Error(*failure);
  });
  update_plan(state);
  run_briefly_on_all_ranks(group, set_up);
  return snapshot;
}

bool StreamSaver::can_lend_to(const StreamSaver& borrower) const {
  const Stream& other = borrower.stream_;
  return complete_ && !may_hold_training() && stream_.mode == other.mode &&
         (other.frozen_is_constant || !stream_.frozen_is_constant);
}

/// Gives null unless both plugins have every rank write the same bytes. Collective.
Snapshot* StreamSaver::borrow_snapshot(const StreamSaver& lender, LocalState& state) {
  // Its plan may have changed since it was asked, or its snapshot may have failed.
  if (!lender.save_ || lender.may_hold_training()) return nullptr;
  state = capture();
  const auto has_same_bytes = [](const Item& a, const Item& b) {
    return a.tensor == b.tensor && a.slice == b.slice && a.dtype == b.dtype;
  };
  const bool is_same = plan_->declarations == lender.plan_->declarations &&
                       std::ranges::equal(plan_->items, lender.plan_->items, has_same_bytes);
  if (!any_rank(context_.step_group, !is_same)) return lender.save_->order.snapshot;
  if (!std::exchange(has_told_of_other_plan_, true) && context_.step_group.leads()) {
    log::info(
        "{} and {} each take a snapshot, since their ranks write different parts. With the same plugin and options, "
        "they would share one.",
        stream_.id, lender.stream_.id);
  }
  return nullptr;
}

std::unique_ptr<StreamSaver::Save> StreamSaver::take_snapshot(const SaveRequest& request, const StreamSaver* lender) {
  const double began = context_.clock();
  const std::string token = fmt::format("{}-{}", context_.token, ++saves_begun_);
  LocalState state;
  Snapshot* const borrowed = lender != nullptr ? borrow_snapshot(*lender, state) : nullptr;
  std::unique_ptr<Snapshot> own = borrowed == nullptr ? set_up_snapshot(request.mode, state) : nullptr;
  state.tensors.clear();
  auto save = std::make_unique<Save>(
      Save{.order = {stream_, *plugin_, *plan_, complete_, request, token, std::move(state)}, .began = began});
  SaveOrder& order = save->order;
  order.snapshot = own ? own.get() : borrowed;
  save->own_snapshot = std::move(own);
  if (save->own_snapshot) save->own_snapshot->take();
  order.verdict = save->verdict.get_future();
  if (context_.step_group.leads()) order.attachments = attachments();
  return save;
}

void StreamSaver::in_background(Save& save) {
  save.order.snapshot->let_training_go_first();
  try {
    write_and_commit(context_, save.order, [&](SaveStats saved) { record_commit(save, std::move(saved)); });
    save.committed = true;
    saving_ = false;
  } catch (const Error& error) {
    saving_ = false;
    if (error.kind() == Kind::cancelled) return;
    const SaveRequest& request = save.order.request;
    raise_or_log(request, Error(error.kind(), fmt::format("{} could not save step {}: {}", stream_.id,
                                                          request.progress.step, error.what())));
  }
}

void StreamSaver::record_commit(const Save& save, SaveStats saved) {
  const double now = context_.clock();
  saved.blocked_seconds = save.order.request.mode == SaveMode::sync ? now - save.asked : save.blocked;
  saved.commit_seconds = now - save.began;
  log::info("saved {} ({} in {:.2f} s, {}/s; training waited {:.3f} s)", saved.path.string(), format_size(saved.bytes),
            saved.commit_seconds, format_size(static_cast<uint64_t>(saved.bytes_per_second())), saved.blocked_seconds);
  const std::scoped_lock lock(context_.saved_mutex);
  context_.saved.push_back(std::move(saved));
}

/// A usage error is always raised, since it would only come back at every save.
void StreamSaver::raise_or_log(const SaveRequest& request, const Error& error) const {
  if (stream_.on_error == OnError::stop || request.required || error.kind() == Kind::usage) throw error;
  if (context_.step_group.leads()) log::error("{} ({} goes on, as its on_error says)", error.what(), stream_.id);
}

/// Gives the seconds that it has counted.
double StreamSaver::count_blocked(double since) {
  const double seconds = context_.clock() - since;
  blocked_ += seconds;
  return seconds;
}

void StreamSaver::validate() {
  if (!awaits_validation()) return;
  const double start = context_.clock();
  const std::optional<Error> failure = failure_of([&] { save_->order.snapshot->finish(); });
  save_->blocked += count_blocked(start);
  if (failure) return reject(*failure);
  save_->verdict.set_value();
  save_->judged = true;
}

void StreamSaver::reject(const Error& reason) {
  if (!awaits_validation()) return;
  save_->order.snapshot->drop(reason);
  save_->verdict.set_exception(std::make_exception_ptr(reason));
  save_->judged = save_->rejected = true;
}

bool StreamSaver::in_flight() const {
  return save_ && save_->done.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

bool StreamSaver::failed() const {
  if (!save_ || in_flight()) return save_ && save_->rejected;
  try {
    save_->done.get();
    return false;
  } catch (const std::exception&) {
    return true;
  }
}

void StreamSaver::wait_for_commit() {
  if (!save_) return;
  const std::unique_ptr<Save> save = std::move(save_);
  save->done.wait();
  for (const std::shared_future<void>& borrower : save->borrowers) borrower.wait();
  if (!save->committed) saved_step_.reset();
  save->done.get();
}

void StreamSaver::block_until_committed() {
  const double start = context_.clock();
  wait_for_commit();
  count_blocked(start);
}

}  // namespace cairn
