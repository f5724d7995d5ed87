#include "engine/background_save.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/text.h"
#include "base/try_to.h"
#include "base/url.h"
#include "checkpoint/host_files.h"
#include "config/name_template.h"
#include "engine/delta_base.h"
#include "group/alike.h"
#include "group/all_ranks.h"
#include "manifest/verify.h"
#include "save/assemble.h"
#include "save/export_dtypes.h"
#include "save/load_check.h"
#include "save/write_items.h"
#include "state/state_json.h"

namespace cairn {
namespace {

class BackgroundSave {
 public:
  BackgroundSave(SaveContext& context, SaveOrder& order)
      : context_(context),
        lane_(context.lane_of(order.stream)),
        group_(lane_.group),
        order_(order),
        sharing_(lane_.sharing.try_emplace(order.stream.id, order.stream).first->second) {}

  /// Gives the manifest on rank 0, once the snapshot has been found whole and the files have been shown to load.
  Manifest write_and_check() {
    // However the writing ends, the training thread must not go on waiting for it.
    std::unique_ptr<Snapshot, void (*)(Snapshot*)> closer(order_.snapshot, [](Snapshot* it) { it->close(); });
    const Report report = write();
    // A save that training waits for may be the job's last. It keeps the tensors, in case a shared file does not load.
    const bool keeps_tensors = order_.request.mode == SaveMode::sync && shared_bytes_ > 0;
    if (!keeps_tensors) {
      closer.reset();
      await_verdict();
    }
    Manifest manifest = complete(report, keeps_tensors || !order_.snapshot->reads_live());
    closer.reset();
    await_verdict();
    return manifest;
  }

  /// These three are for rank 0.
  SaveStats commit(Manifest& manifest) {
    const Location& draft = draft_.value();
    const uint64_t threshold = sharing_threshold_at(draft.store, draft.path);
    SaveStats saved =
        lane_.committer->commit(order_.stream, draft, manifest, order_.request.number, order_.request.scheduled);
    if (sharing_.is_on()) sharing_.note_commit(order_.token, saved.path, manifest, threshold);
    if (shared_bytes_ > 0) {
      log::info("{} shares {} with an earlier checkpoint", saved.path.string(), format_size(shared_bytes_));
    }
    lane_.note_commit(manifest);
    return saved;
  }

  /// A save that has failed may be in the stream all the same, or may have failed because of an earlier file.
  void forget_earlier_saves() { sharing_.start_over(); }

  void abandon_draft() {
    if (draft_) lane_.repository->abandon(*draft_);
  }

 private:
  Report write() {
    // An overlapped save of the last step is dropped and made again. In a bucket, a draft would use up its name.
    if (is_in_bucket() && !order_.snapshot->reads_live()) await_verdict();
    begin_draft();
    agree_on_sharing();
    DeltaBase delta =
        open_base(context_, order_.stream, order_.plugin.base_choice(), *order_.plan.stored, step(), *draft_);
    try {
      reference_ = std::move(delta.reference);
      base_ = std::move(delta.base);
      return write_or_share();
    } catch (const Error& error) {
      // The base is all that is left for a save to read, and its damage need not cost this save too.
      if (error.kind() != Kind::damaged || !base_) throw;
      reference_.reset();
      base_.reset();
      return write_again("in full", error);
    }
  }

  Manifest complete(const Report& report, bool can_read_again) {
    try {
      return assemble_and_check(report);
    } catch (const Error& error) {
      if (error.kind() != Kind::damaged || shared_bytes_ == 0) throw;
      if (!can_read_again) fail_for_earlier_file(error);
      return assemble_and_check(write_again("afresh", error));
    }
  }

  void await_verdict() {
    if (!order_.verdict.valid()) return;  // it has been awaited already
    // A rank that is unwinding must not wait here for others, whose training may be waiting for it.
    wait_on_all_ranks(group_, context_.timeout, [&](const Cancelled& cancelled) {
      while (order_.verdict.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
        if (cancelled) fail(Kind::cancelled, "another rank has dropped its snapshot");
      }
      order_.verdict.get();
    });
  }

  Manifest assemble_and_check(const Report& report) {
    const std::vector<std::string> reports = gather(group_, encode_report(report));
    Manifest manifest;
    run_on_rank_zero(group_, context_.timeout, [&] { manifest = finish_folder(reports); });
    check_that_it_loads(manifest);
    return manifest;
  }

  /// On rank 0.
  Manifest finish_folder(const std::vector<std::string>& encoded_reports) {
    std::vector<Report> reports(encoded_reports.size());
    std::ranges::transform(encoded_reports, reports.begin(), decode_report);
    Manifest manifest = start_manifest();
    assemble(draft_->store, draft_->path, order_.plugin, *order_.plan.view, std::move(reports), order_.attachments,
             manifest);
    return manifest;
  }

  /// Each rank looks at what it has written itself, so that the cost does not grow with their number.
  void check_that_it_loads(const Manifest& manifest) {
    const Plan& plan = order_.plan;
    try {
      lane_.read_draft(*draft_, manifest, [&] {
        if (plan.items.empty() && !group_.leads()) return;
        check_items_load(draft_->store, draft_->path, order_.plugin.library(), plan.stored, plan.view->catalog(),
                         plan.items, base_.get());
      });
    } catch (const Error& error) {
      if (error.kind() != Kind::damaged) throw;
      // The plugin is not to blame for a file that something else has taken away.
      run_on_rank_zero(group_, context_.timeout, [&] { require_files(draft_->store, draft_->path, manifest.files); });
      throw;
    }
  }

  int64_t step() const { return order_.request.progress.step; }
  bool is_in_bucket() const { return is_url(lane_.repository->begin(order_.stream.id, order_.token).path); }
  bool resumable() const { return order_.plugin.library().resumable(); }

  void begin_draft() {
    Repository& repository = *lane_.repository;
    const Stream& stream = order_.stream;
    std::string token;
    lane_.use_repository([&] {
      token = repository.reserve(stream.id, checkpoint_name(stream.name, order_.request.progress), order_.token);
      // Already here, so that it is abandoned if the other ranks cannot be told.
      draft_.emplace(repository.begin(stream.id, token));
    });
    draft_.emplace(repository.begin(stream.id, broadcast(group_, token)));
  }

  void agree_on_sharing() {
    if (!sharing_.is_on()) return;
    std::string offer;
    run_on_rank_zero(group_, context_.timeout, [&] { offer = sharing_.make_offer(draft_->store, step()); });
    may_share_ = sharing_.take_offer(broadcast(group_, offer), draft_->store);
  }

  Report write_or_share() {
    try {
      Report report = write_on_every_rank();
      if (may_share_) shared_bytes_ = sharing_.count_shared(group_);
      return report;
    } catch (const Error& error) {
      if (error.kind() != Kind::damaged || !may_share_) throw;
      // Under a staging_limit, training goes on as soon as the bytes that were not staged have been read once.
      const bool is_read_once = order_.stream.staging_limit > 0 && order_.request.mode != SaveMode::sync && !base_;
      if (is_read_once && order_.snapshot->reads_live()) fail_for_earlier_file(error);
      return write_again("afresh", error);
    }
  }

  [[noreturn]] static void fail_for_earlier_file(const Error& cause) {
    fail(Kind::io,
         "a file that it shares with an earlier checkpoint seems to be damaged. The next save writes every file "
         "afresh, and `cairn verify` shows which checkpoints are damaged. The cause: {}",
         cause.what());
  }

  /// In a new draft, and with no file shared.
  Report write_again(std::string_view how, const Error& cause) {
    lane_.use_repository([&] {
      log::warning("{} saves step {} {}: {}", order_.stream.id, step(), how, cause.what());
      abandon_draft();
      forget_earlier_saves();
    });
    begin_draft();
    may_share_ = sharing_.take_offer("", draft_->store);
    shared_bytes_ = 0;
    return write_on_every_rank();
  }

  Report write_on_every_rank() {
    // Most ranks have the same values, so only one of each kind sends them.
    const bool with_values = resumable() && first_with(group_, encode_values(order_.state.values));
    Report report;
    // Under a staging_limit, training waits until the plugin has read the rest, and must not wait for the network too.
    const bool may_wait = order_.request.mode == SaveMode::sync || !order_.snapshot->reads_live();
    lane_.write_draft(order_.stream, *draft_, may_wait, [&](const OnPiece& on_piece, const Cancelled& cancelled) {
      FolderWriter folder(draft_->store, draft_->path, group_.rank());
      folder.pass_pieces_to(on_piece);
      if (may_share_) folder.share_if_unchanged(sharing_.earlier_files());
      const Plan& plan = order_.plan;
      report = write_items(order_.plugin, *plan.view, plan.items, *order_.snapshot, folder, base_.get(), cancelled);
      if (resumable()) write_rank_values(folder, group_.rank(), order_.state.rank_values);
      if (with_values) report.values = order_.state.values;
      report.files = folder.finish();
      if (sharing_.is_on()) sharing_.note_files(order_.token, draft_->store, draft_->path, report.files);
    });
    return report;
  }

  Manifest start_manifest() const {
    const SaveRequest& request = order_.request;
    Manifest manifest;
    manifest.progress = request.progress;
    manifest.metrics = request.metrics;
    manifest.finite =
        std::ranges::all_of(request.metrics, [](const auto& metric) { return std::isfinite(metric.second); });
    manifest.resumable = resumable();
    manifest.complete = order_.complete;
    manifest.catalog = order_.plan.stored;
    manifest.base = reference_;
    note_cast(order_.plan.view->catalog(), manifest);
    if (resumable()) manifest.values = request.values;
    return manifest;
  }

  SaveContext& context_;
  Lane& lane_;
  Group& group_;
  SaveOrder& order_;
  FileSharing& sharing_;
  bool may_share_ = false;     ///< the same on every rank
  uint64_t shared_bytes_ = 0;  ///< by all ranks
  std::optional<Location> draft_;
  std::unique_ptr<Base> base_;              ///< for a delta
  std::optional<BaseReference> reference_;  ///< on rank 0, for a delta
};

}  // namespace

void write_and_commit(SaveContext& context, SaveOrder& order, const std::function<void(SaveStats)>& on_commit) {
  Lane& lane = context.lane_of(order.stream);
  BackgroundSave save(context, order);
  try {
    Manifest manifest = save.write_and_check();
    lane.use_repository([&] { on_commit(save.commit(manifest)); });
  } catch (const Error& error) {
    if (lane.group.leads() && error.kind() != Kind::cancelled) save.forget_earlier_saves();
    lane.use_repository_after_failure([&] {
      try_to("tidy up", [&] { save.abandon_draft(); });
      // A job that has taken over has deleted this one's draft, which is then the true cause of whatever failed.
      const std::optional<Error> displaced = failure_of([&] { lane.repository->require_lease(); });
      if (displaced && displaced->kind() == Kind::usage) throw Error(*displaced);
    });
    throw;
  }
}

}  // namespace cairn
