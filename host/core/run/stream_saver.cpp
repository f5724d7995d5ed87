#include "run/stream_saver.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/activity.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "checkpoint/assemble.h"
#include "checkpoint/commit.h"
#include "checkpoint/host_files.h"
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

void StreamSaver::begin(Occasion occasion) {
  if (in_flight() && context_.step_group.leads()) {
    log::debug("{}: waiting for step {} to be committed", stream_.id, save_->occasion.progress.step);
  }
  settle();
  auto save = std::make_unique<Save>();
  save->began = steady_seconds();
  save->occasion = std::move(occasion);
  save->staging = staging_path(context_.dir / stream_.id, fmt::format("{}-{}", context_.token, ++saves_begun_));
  save->state = capture();
  save->snapshot.emplace(context_.step_group, *plan_, save->state.tensors, save->occasion.mode, staging_area_);
  save->state.tensors.clear();
  if (context_.step_group.leads()) save->attachments = attachments();
  if (save->occasion.mode != SaveMode::overlap) {
    save->verdict.set_value();
    save->judged = true;
  }
  saved_step_ = save->occasion.progress.step;
  save_ = std::move(save);
  save_->done = context_.background.submit([this, &save = *save_] {
    try {
      write_and_commit(save);
    } catch (const Error& error) {
      if (context_.commit_group.leads()) abandon(context_.storage, save.staging);
      fail(error.kind(), "{} could not save step {}: {}", stream_.id, save.occasion.progress.step, error.what());
    }
  });
}

void StreamSaver::write_and_commit(Save& save) {
  Group& group = context_.commit_group;
  save.delta = open_base(context_, stream_, plugin_->base_choice(), *plan_->stored, save.occasion.progress.step);
  Report report;
  try {
    report = write_together(save);
  } catch (const Error& error) {
    // The base is all that a save reads, and its damage need not cost this save too.
    if (error.kind() != Kind::damaged || !save.delta.base) throw;
    save.delta = {};
    on_leader(group, context_.timeout, [&] {
      log::warning("{} saves step {} in full: {}", stream_.id, save.occasion.progress.step, error.what());
      remove_tree(context_.storage, save.staging);
    });
    report = write_together(save);
  }
  save.delta.base.reset();
  // A rank that is unwinding must not wait here for others, whose training may be waiting for it.
  together_patiently(group, context_.timeout, [&](const Cancelled& cancelled) {
    while (save.awaited_verdict.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
      if (cancelled) fail(Kind::cancelled, "another rank has dropped its snapshot");
      ++activity();
    }
    save.awaited_verdict.get();
  });
  const std::vector<std::string> reports = gather(group, encode_report(report));
  on_leader(group, context_.timeout, [&] { commit_reports(save, reports); });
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
  const Path path = context_.folder->commit_save(stream_, save.staging, manifest, occasion.scheduled);
  log::info("saved {} ({} in {:.2f} s)", path.string(), format_size(manifest.bytes), steady_seconds() - save.began);
}

void StreamSaver::validate() {
  if (!awaits_validation()) return;
  if (const auto changed = save_->snapshot->finish_overlap()) {
    return reject(
        Error(Kind::usage, fmt::format("{} changed before before_update() was called. Call that ahead of every "
                                       "change to weights or optimizer state, or use mode = \"async\".",
                                       *changed)));
  }
  save_->verdict.set_value();
  save_->judged = true;
}

void StreamSaver::reject(const Error& reason) {
  if (!awaits_validation()) return;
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
  try {
    save->done.get();
  } catch (const Error& error) {
    saved_step_.reset();
    if (error.kind() != Kind::cancelled) throw;
  }
}

}  // namespace cairn
