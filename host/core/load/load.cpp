#include "load/load.h"

#include <cstring>
#include <set>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "checkpoint/foreign_contents.h"
#include "checkpoint/host_files.h"
#include "checkpoint/side_files.h"
#include "checkpoint/stored_items.h"
#include "foreign/import.h"
#include "group/alike.h"
#include "group/all_ranks.h"
#include "load/filler.h"
#include "load/match.h"
#include "load/refusals.h"
#include "load/relay.h"
#include "state/state_json.h"

namespace cairn {
namespace {

bool are_equal(Checkpoint& checkpoint, size_t first, size_t second) {
  const TensorInfo& a = checkpoint.catalog()[first];
  const TensorInfo& b = checkpoint.catalog()[second];
  if (a.shape != b.shape || a.dtype != b.dtype) return false;
  StoredItems bytes(checkpoint, {{first, Slice::whole(a.shape), a.dtype}, {second, Slice::whole(a.shape), a.dtype}});
  for (uint64_t offset = 0; offset < a.bytes(); offset += kBlockSize) {
    const uint64_t count = std::min(kBlockSize, a.bytes() - offset);
    if (std::memcmp(bytes.acquire(0, offset, count).get(), bytes.acquire(1, offset, count).get(), count) != 0)
      return false;
  }
  return true;
}

/// One rank's state during one load.
class Load {
 public:
  Load(const Loader& loader, const Path& path, LoadMode mode)
      : loader_(loader), group_(loader.group), path_(path), mode_(mode) {}

  void open() {
    checkpoint_.emplace(loader_.store, loader_.plugins, path_);
    // Only the plugin knows which files a rank's slices, or a model's weights, are in.
    if (group_.size() == 1 && (mode_ == LoadMode::train || has_only_one_models_weights())) {
      checkpoint_->folder().prefetch([](const std::string& name) { return !is_other_ranks_file(name, 0); });
    }
    if (mode_ == LoadMode::weights) return;
    if (!checkpoint_->resumable()) {
      if (!foreign_contents_of(*checkpoint_).empty()) return;
      refuse_to_resume(*checkpoint_);
    }
    progress_ = checkpoint_->manifest()->progress;
    values_ = checkpoint_->manifest()->values;
    const auto own = read_rank_values(checkpoint_->folder(), group_.rank());
    new_rank_ = !own;
    rank_values_ = own ? *own : read_rank_values(checkpoint_->folder(), 0).value_or(Values());
  }

  /// If it is another program's checkpoint, makes it look like one that this run has saved. Collective.
  void import_if_foreign() {
    if (mode_ == LoadMode::weights || checkpoint_->resumable()) return;
    Expected expected;
    run_briefly_on_all_ranks(group_, [&] { expected = loader_.tracked.expect(); });
    run_on_all_ranks(group_, loader_.timeout, [&](const Cancelled& /*cancelled*/) {
      imported_ = import_checkpoint(checkpoint_->reader(), foreign_contents_of(*checkpoint_), expected, group_.rank());
    });
    // Ranks speak of stored tensors by their indices.
    if (!same_everywhere(group_, encode_catalog(checkpoint_->catalog()))) {
      fail(Kind::mismatch,
           "{} is another program's checkpoint, and the ranks would take different things from it, so nothing was "
           "loaded. Resume from it once on ranks that all track the same, and save. That checkpoint loads in any "
           "layout.",
           path_.string());
    }
    // It has one copy of what each rank has for itself.
    new_rank_ = !group_.leads();
    progress_ = imported_.value().counters.progress;
    values_ = std::move(imported_.value().values);
    rank_values_ = std::move(imported_.value().rank_values);
  }

  /// Reads nothing, since no timeout covers it.
  void prepare(const std::string& model, bool any_name_will_do) {
    const std::vector<std::string> names = model.empty() ? std::vector<std::string>() : std::vector{model};
    models_ = model.empty() ? loader_.tracked.models() : names;
    lookup_.emplace(checkpoint_->catalog(), any_name_will_do ? models_ : std::vector<std::string>());
    restore_ = loader_.tracked.prepare(names, {mode_, *lookup_, std::move(values_), std::move(rank_values_), new_rank_,
                                               progress_.step, imported_.has_value()});
    match_ = match_tensors(*lookup_, restore_.tensors, mode_, loader_.mesh, group_.rank());
    for (const size_t tensor : restore_.declined) match_.used[tensor] = 1;
    std::set<std::shared_ptr<Device>> devices;
    for (const Match::Read& read : match_.reads) devices.insert(restore_.tensors[read.local].memory->device());
    devices.erase(nullptr);
    for (const std::shared_ptr<Device>& device : devices) device->follow_training();
  }

  void read_attachments() {
    std::set<std::string> stored_models;
    for (const std::string& ours : models_) stored_models.insert(stored_model(ours));
    for (const Attachment& attachment : read_side_files(*checkpoint_, stored_models)) {
      for (const std::string& ours : models_) {
        if (stored_model(ours) == attachment.model)
          attachments_.push_back({ours, attachment.name, attachment.contents});
      }
    }
  }

  /// Whether no lower rank has the same tensors to compare. Rank 0 hears of every rank's problems. Collective.
  bool is_first_with_its_copies() const {
    std::string pairs;
    for (const auto& [first, second] : match_.copies) pairs += fmt::format("{}={} ", first, second);
    return first_with(group_, pairs);
  }

  void compare_copies() {
    for (const auto& [first, second] : match_.copies) {
      if (are_equal(*checkpoint_, first, second)) continue;
      match_.problems.push_back(checkpoint_->catalog()[second].title() + " is tied to " +
                                checkpoint_->catalog()[first].name +
                                " here, but is stored with other values: untie them");
    }
  }

  /// Collective.
  void check_fit() {
    group_.sum(match_.used);
    std::vector<std::string> mine = match_.problems;
    mine.insert(mine.end(), restore_.problems.begin(), restore_.problems.end());
    if (imported_) mine.insert(mine.end(), imported_->problems.begin(), imported_->problems.end());
    // Replicas have the same problems, and thousands of them need not all say so.
    const std::string text = join(mine, "\n");
    const std::vector<std::string> all = gather(group_, first_with(group_, text) ? text : "");
    run_on_rank_zero(group_, loader_.timeout, [&] { judge(all); });
  }

  /// Collective.
  void read() {
    const Division division =
        divide_reads(group_, checkpoint_->catalog(), restore_.tensors, match_.reads, loader_.relay);
    relay_reads(group_, loader_.timeout, *checkpoint_, restore_.tensors, division, loader_.relay);
    run_on_all_ranks(group_, loader_.timeout,
                     [&](const Cancelled& cancelled) { read_alone(division.alone, cancelled); });
  }

  void apply() const { restore_.apply(); }

  /// Collective.
  void log_notices() const {
    uint64_t new_ranks = new_rank_ ? 1 : 0;
    group_.sum({&new_ranks, 1});
    if (!group_.leads()) return;
    if (imported_) log_import(path_, *imported_);
    for (const auto& [dtypes, count] : match_.casts) log::info("cast {} from {}", count_of(count, "tensor"), dtypes);
    if (new_ranks == 0 || imported_) return;
    log::info(
        "the checkpoint has no random state for the last {}: each starts a stream of its own, from run.seed and the "
        "step",
        count_of(new_ranks, "rank"));
  }

  std::string damaged_file() const { return checkpoint_ ? checkpoint_->folder().damaged_file() : ""; }

  Loaded result() {
    return {imported_ ? std::nullopt : checkpoint_->manifest(), progress_, std::move(attachments_), in_part_};
  }

 private:
  /// The model whose attachments are those of this tracked one. An import renames only the tensors.
  std::string stored_model(const std::string& ours) const {
    return imported_ && models_.size() == 1 ? "default" : lookup_->stored_model(ours);
  }

  bool has_only_one_models_weights() const {
    return !checkpoint_->resumable() && models_with_weights(checkpoint_->catalog()).size() == 1;
  }

  void read_alone(const std::vector<Match::Read>& reads, const Cancelled& cancelled) {
    Filler filler(checkpoint_->reader(), [&] {
      if (cancelled) fail(Kind::cancelled, "the load failed on another rank");
    });
    for (const auto& [local, stored, slice] : reads)
      filler.add(stored, slice, checkpoint_->catalog()[stored].dtype, restore_.tensors[local]);
    filler.finish();
    if (group_.leads() && mode_ == LoadMode::weights) warn_of_omissions(path_, omissions_of(*checkpoint_));
  }

  void judge(const std::vector<std::string>& by_rank) {
    std::set<std::string> problems;
    for (const std::string& text : by_rank) {
      for (std::string& line : split(text, '\n')) problems.insert(std::move(line));
    }
    problems.erase("");
    const Catalog& stored = checkpoint_->catalog();
    std::vector<std::string> unused;
    for (size_t tensor = 0; tensor < stored.size(); ++tensor) {
      if (match_.used[tensor] == 0 && must_be_used(stored[tensor], mode_)) unused.push_back(stored[tensor].title());
    }
    // A resumed run's checkpoints would lack them, and would in time replace this one.
    if (mode_ == LoadMode::train) {
      for (const std::string& title : unused) problems.insert(title + " is stored, but not tracked");
    } else if (!unused.empty()) {
      log::info("{} also has tensors that are not loaded: {}", path_.string(), join_some(unused, 3));
    }
    if (problems.empty()) return;
    const std::vector<std::string> list(problems.begin(), problems.end());
    const bool takes_nothing = !unused.empty() && std::ranges::count(match_.used, 0) == std::ssize(match_.used);
    if (takes_nothing && (mode_ == LoadMode::weights || imported_)) refuse_other_names(path_, list, unused);
    if (!loader_.partial) refuse_mismatch(path_, list, mode_, imported_);
    in_part_ = true;
    log::warning("loading only part of {}:\n  {}", path_.string(), join(list, "\n  "));
  }

  const Loader& loader_;
  Group& group_;
  const Path& path_;
  LoadMode mode_;
  std::optional<Checkpoint> checkpoint_;
  std::optional<Lookup> lookup_;
  std::optional<Imported> imported_;
  Progress progress_;
  Values values_;
  Values rank_values_;
  bool new_rank_ = false;
  bool in_part_ = false;
  Restore restore_;
  Match match_;
  std::vector<std::string> models_;      ///< those that are loaded
  std::vector<Attachment> attachments_;  ///< on rank 0: those models', under their names here
};

}  // namespace

Loaded Loader::load(const Path& path, LoadMode mode, const std::string& model) const {
  Load load(*this, path, mode);
  // Pipeline stages that each track one model under a name of its own must not all take the same one.
  const bool same_models = same_everywhere(group, join(tracked.models()));
  try {
    run_on_all_ranks(group, timeout, [&](const Cancelled& /*cancelled*/) { load.open(); });
    load.import_if_foreign();
    run_briefly_on_all_ranks(
        group, [&] { load.prepare(model, mode == LoadMode::weights && (same_models || !model.empty())); });
    const bool compares = load.is_first_with_its_copies();
    run_on_all_ranks(group, timeout, [&](const Cancelled& /*cancelled*/) {
      if (group.leads()) load.read_attachments();
      if (compares) load.compare_copies();
    });
    load.check_fit();
    load.read();
    run_briefly_on_all_ranks(group, [&] { load.apply(); });
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged) throw;
    // Every rank has the same error, so all of them come here.
    std::vector<std::string> files = gather(group, load.damaged_file());
    std::erase(files, "");
    throw DamageError(error, std::move(files));
  }
  load.log_notices();
  return load.result();
}

}  // namespace cairn
