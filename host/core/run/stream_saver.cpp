#include "run/stream_saver.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "checkpoint/assemble.h"
#include "checkpoint/commit.h"
#include "checkpoint/host_files.h"
#include "dry_run/pretend.h"
#include "group/stall_guard.h"
#include "save/write_items.h"
#include "state/state_json.h"

namespace cairn {

StreamSaver::StreamSaver(SaveContext& context, const Stream& stream, std::unique_ptr<Plugin> plugin)
    : context_(context), stream_(stream), plugin_(std::move(plugin)) {}

StreamSaver::~StreamSaver() {
  try {
    settle();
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
}

bool StreamSaver::selects(const std::string& name) const {
  return stream_.models.empty() || std::ranges::count(stream_.models, name) > 0;
}

bool StreamSaver::covers_tracked() const {
  return std::ranges::all_of(context_.tracked.names(), [&](const std::string& name) { return selects(name); });
}

LocalState StreamSaver::capture() {
  LocalState state;
  together(context_.step_group, [&] { state = context_.tracked.capture(stream_.models); });
  if (!resumable()) {
    std::vector<TensorInfo*> infos(state.tensors.size());
    std::ranges::transform(state.tensors, infos.begin(), [](LocalTensor& tensor) { return &tensor.info; });
    use_export_names(infos);
  }
  const bool same = plan_ && std::ranges::equal(plan_->declarations, state.tensors, std::equal_to<Declaration>());
  if (any_rank(context_.step_group, !same)) {
    plan_.reset();
    plan_ = make_plan(context_.step_group, context_.mesh, *plugin_, {state.tensors.begin(), state.tensors.end()});
  }
  return state;
}

void StreamSaver::check_base() { check_base_folder(context_, plugin_->base_choice(), *plan_.value().stored); }

std::vector<Attachment> StreamSaver::attachments() const {
  std::vector<Attachment> attachments = context_.inherited;
  for (Attachment& attachment : context_.tracked.attachments()) put_attachment(attachments, std::move(attachment));
  std::erase_if(attachments, [&](const Attachment& attachment) { return !selects(attachment.model); });
  return attachments;
}

void StreamSaver::begin(const Occasion& occasion) {
  if (context_.dry_run) {
    context_.saved.push_back(pretend_to_save(context_, stream_, base_choice(), *plan_.value().stored, occasion));
    saved_step_ = occasion.progress.step;
    return;
  }
  const double asked = steady_seconds();
  wait_for_last_save();
  saving_ = true;
  try {
    save_ = take_snapshot(occasion);
  } catch (const Error& error) {
    saving_ = false;
    return raise_or_log(occasion, error);
  }
  saved_step_ = occasion.progress.step;
  save_->asked = asked;
  save_->blocked = steady_seconds() - asked;
  save_->done = context_.background.submit([this, &save = *save_] { in_background(save); });
  if (occasion.mode != SaveMode::overlap && !holds_training()) validate();
}

void StreamSaver::wait_for_last_save() {
  if (!in_flight() || !context_.step_group.leads()) return settle();
  const int64_t step = save_->occasion.progress.step;
  const double start = steady_seconds();
  settle();
  log::info("{} is due more often than it can be saved: training waited {:.2f} s for the save of step {}", stream_.id,
            steady_seconds() - start, step);
}

std::unique_ptr<StreamSaver::Save> StreamSaver::take_snapshot(const Occasion& occasion) {
  auto save = std::make_unique<Save>();
  save->began = steady_seconds();
  save->occasion = occasion;
  save->staging = staging_path(context_.dir / stream_.id, fmt::format("{}-{}", context_.token, ++saves_begun_));
  save->state = capture();
  const Snapshot::Terms terms{occasion.mode, static_cast<uint64_t>(stream_.staging_limit),
                              base_choice().kind != BaseChoice::Kind::none};
  save->snapshot.emplace(context_.step_group, *plan_, save->state.tensors, terms, staging_area_);
  save->state.tensors.clear();
  if (context_.step_group.leads()) save->attachments = attachments();
  return save;
}

void StreamSaver::in_background(Save& save) {
  Group& group = context_.commit_group;
  try {
    const Report report = [&] {
      // However the writing ends, the training thread must not go on waiting for it.
      const std::unique_ptr<Snapshot, void (*)(Snapshot*)> closer(&*save.snapshot, [](Snapshot* it) { it->close(); });
      return write_with_base(save);
    }();
    await_verdict(save);
    const std::vector<std::string> reports = gather(group, encode_report(report));
    on_leader(group, context_.timeout, [&] { commit_reports(save, reports); });
    save.committed = true;
    saving_ = false;
  } catch (const Error& error) {
    saving_ = false;
    if (group.leads()) {
      const StallGuard guard(context_.timeout);
      abandon(context_.storage, save.staging);
    }
    if (error.kind() == Kind::cancelled) return;
    raise_or_log(save.occasion, Error(error.kind(), fmt::format("{} could not save step {}: {}", stream_.id,
                                                                save.occasion.progress.step, error.what())));
  }
}

/// A mistake in the program would only come back at every save.
void StreamSaver::raise_or_log(const Occasion& occasion, const Error& error) const {
  if (stream_.on_error == OnError::stop || occasion.required || error.kind() == Kind::usage) throw error;
  if (context_.step_group.leads()) log::error("{} ({} goes on, as its on_error says)", error.what(), stream_.id);
}

Report StreamSaver::write_with_base(Save& save) {
  save.delta = open_base(context_, stream_, plugin_->base_choice(), *plan_->stored, save.occasion.progress.step);
  Report report;
  try {
    report = write_together(save);
  } catch (const Error& error) {
    // The base is all that a save reads, and its damage need not cost this save too.
    if (error.kind() != Kind::damaged || !save.delta.base) throw;
    save.delta = {};
    on_leader(context_.commit_group, context_.timeout, [&] {
      log::warning("{} saves step {} in full: {}", stream_.id, save.occasion.progress.step, error.what());
      remove_tree(context_.storage, save.staging);
    });
    report = write_together(save);
  }
  save.delta.base.reset();
  return report;
}

void StreamSaver::await_verdict(Save& save) const {
  // A rank that is unwinding must not wait here for others, whose training may be waiting for it.
  wait_together(context_.commit_group, context_.timeout, [&](const Cancelled& cancelled) {
    while (save.awaited_verdict.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
      if (cancelled) fail(Kind::cancelled, "another rank has dropped its snapshot");
    }
    save.awaited_verdict.get();
  });
}

Report StreamSaver::write_together(Save& save) {
  Group& group = context_.commit_group;
  // Most ranks have the same values, so only one of each kind sends them.
  const bool with_values = resumable() && first_with(group, encode_values(save.state.values));
  Report report;
  together_patiently(group, context_.timeout,
                     [&](const Cancelled& cancelled) { report = write(save, with_values, cancelled); });
  return report;
}

Report StreamSaver::write(Save& save, bool with_values, const Cancelled& cancelled) {
  const int rank = context_.commit_group.rank();
  FolderWriter folder(context_.storage, save.staging, rank);
  Report report =
      write_items(*plugin_, *plan_->view, plan_->items, *save.snapshot, folder, save.delta.base.get(), cancelled);
  if (resumable()) write_rank_values(folder, rank, save.state.rank_values);
  if (with_values) report.values = save.state.values;
  report.files = folder.finish();
  return report;
}

void StreamSaver::commit_reports(Save& save, const std::vector<std::string>& reports) {
  const Occasion& occasion = save.occasion;
  Manifest manifest;
  manifest.progress = occasion.progress;
  manifest.metrics = occasion.metrics;
  manifest.finite =
      std::ranges::all_of(occasion.metrics, [](const auto& metric) { return std::isfinite(metric.second); });
  manifest.resumable = resumable();
  manifest.complete = complete_;
  manifest.catalog = plan_->stored;
  manifest.base = save.delta.need;
  if (manifest.resumable) manifest.values = occasion.values;
  std::vector<Report> decoded(reports.size());
  std::ranges::transform(reports, decoded.begin(), decode_report);
  assemble(context_.storage, save.staging, *plugin_, *plan_->view, std::move(decoded), save.attachments, manifest);
  const auto [path, pruned] = context_.folder->commit_save(stream_, save.staging, manifest, occasion.scheduled);
  SaveStats saved{stream_.id,   occasion.progress.step,        path,  manifest.bytes,
                  save.blocked, steady_seconds() - save.began, pruned};
  if (occasion.mode == SaveMode::sync) saved.blocked_seconds = steady_seconds() - save.asked;
  log::info("saved {} ({} in {:.2f} s, {}/s; training waited {:.3f} s)", path.string(), format_size(saved.bytes),
            saved.commit_seconds, format_size(static_cast<uint64_t>(saved.bytes_per_second())), saved.blocked_seconds);
  const std::scoped_lock lock(context_.saved_mutex);
  context_.saved.push_back(std::move(saved));
}

void StreamSaver::validate() {
  if (!awaits_validation()) return;
  const double start = steady_seconds();
  try {
    save_->snapshot->finish();
  } catch (const Error& error) {
    return reject(error);
  } catch (const std::exception& error) {
    return reject(Error(Kind::failed, error.what()));
  }
  save_->blocked += steady_seconds() - start;
  save_->verdict.set_value();
  save_->judged = true;
}

void StreamSaver::reject(const Error& reason) {
  if (!awaits_validation()) return;
  save_->snapshot->drop(reason);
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

void StreamSaver::settle() {
  if (!save_) return;
  const std::unique_ptr<Save> save = std::move(save_);
  save->done.wait();
  if (!save->committed) saved_step_.reset();
  save->done.get();
}

}  // namespace cairn
