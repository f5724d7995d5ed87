#include "run/start_choice.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/checksum.h"
#include "base/environment.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "checkpoint/verify.h"
#include "config/check_config.h"
#include "run/branches.h"

namespace cairn {

StartChoice::StartChoice(Storage& storage, const Config& config, RunFolder* folder,
                         std::set<std::string> lesser_streams)
    : storage_(storage), config_(config), folder_(folder), lesser_streams_(std::move(lesser_streams)) {
  if (folder_ == nullptr) return;
  listed_ = folder_->list();
  const bool afresh = config_.resume.from == "none";
  const auto record = afresh ? std::nullopt : read_run_record(storage_, folder_->path(), listed_);
  record_ = record.value_or(RunRecord{unique_token()});
  if (is_named()) seeded_ = seeded_by(config_.resume, folder_->path());
  own_seed_ = is_named() && have_same_seed(record_.lineage, seeded_);
  continues_ = is_named() ? descends_from(record_, seeded_) && !config_.resume.branch : !afresh;
  if (afresh && !listed_.empty() && !config_.overwrite) {
    fail(Kind::usage,
         "{} is \"none\", but {} holds an earlier run's checkpoints, such as {}. Choose another run.dir, resume with "
         "\"auto\", or set run.overwrite = true to replace them.",
         key_title(config_, "resume.from"), folder_->path().string(), short_name(listed_.back()));
  }
}

bool StartChoice::is_named() const { return names_a_checkpoint(config_.resume); }

bool StartChoice::is_in_a_stream(const Listed& one) const {
  return std::ranges::count(config_.streams, one.stream(), &Stream::id) > 0;
}

std::optional<StartChoice::Attempt> StartChoice::next() {
  if (!continues_) return is_named() ? std::optional(named_attempt()) : std::nullopt;
  set_aside_bad_manifests();
  if (auto attempt = newest_resumable()) return attempt;
  refuse_to_start_over();
  return record_.lineage.seed.empty() ? std::nullopt : std::optional(seed_attempt());
}

StartChoice::Attempt StartChoice::named_attempt() const {
  Attempt attempt{.mode = config_.resume.mode, .named = true};
  check_key(config_, "resume.from", ": ",
            [&] { attempt.path = resolve_checkpoint(storage_, expand_home(config_.resume.from)); });
  return attempt;
}

/// Until a branch has a checkpoint, its seed is all that it can go on from.
StartChoice::Attempt StartChoice::seed_attempt() const {
  const Lineage& lineage = record_.lineage;
  // In the run's own folder, `latest` and the seed's name may have come to mean something else.
  for (const Listed& one : listed_) {
    const bool is_seed = one.sound() && record_.owns(*one.summary) && one.summary->sequence == record_.seed_sequence;
    if (is_seed && record_.seed_sequence > 0) return {one.path, lineage.seed_mode, true};
  }
  if (own_seed_) return named_attempt();
  for (const Path& seed : {Path(lineage.seed), normal_path(folder_->path() / lineage.seed_relative)}) {
    if (is_folder(storage_, seed)) return {resolve_checkpoint(storage_, seed), lineage.seed_mode, true};
  }
  fail(Kind::usage,
       "the run in {} began from {}, which is gone, and has no checkpoint of its own yet. Name a checkpoint in "
       "resume.from, or start over with resume.from = \"none\".",
       folder_->path().string(), lineage.seed);
}

/// A manifest that was written elsewhere is in a user's copy, or else has been swapped in. Only the files tell which.
std::string StartChoice::misplaced_manifest(const Listed& one) const {
  const Summary& summary = *one.summary;
  const bool in_place = has_its_name(one.path, summary) && (summary.stream.empty() || summary.stream == one.stream());
  if (in_place || !record_.owns(summary) || !is_in_a_stream(one)) return {};
  try {
    read_twice_if_damaged([&] { spot_check(storage_, one.path); });
    return {};
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged) throw;
    return fmt::format("its manifest was written for {}/{}, and {}", summary.stream, summary.name, error.what());
  }
}

void StartChoice::set_aside_bad_manifests() {
  for (const Listed& one : folder_->list()) {
    if (one.set_aside()) continue;
    const std::string damage = one.summary ? misplaced_manifest(one) : one.damage;
    if (!damage.empty()) folder_->set_aside_damaged(one.path, damage);
  }
  listed_ = folder_->list();
}

std::optional<StartChoice::Attempt> StartChoice::newest_resumable() {
  for (const Listed& one : listed_ | std::views::reverse) {
    if (!one.sound() || !one.summary->complete || !record_.follows(*one.summary)) continue;
    if (own_seed_ && one.summary->lineage.branch != record_.lineage.branch) continue;
    if (is_named()) {
      log::info(
          "this run has already started from {}, so it goes on from its own newest checkpoint. To start from "
          "there again, set resume.branch = true.",
          config_.resume.from);
    }
    return Attempt{one.path};
  }
  return std::nullopt;
}

void StartChoice::refuse_to_start_over() const {
  std::vector<std::string> unusable;
  for (const Listed& one : listed_) {
    const bool counts = is_identified(one) ? one.summary->complete && record_.owns(*one.summary) &&
                                                 (!own_seed_ || one.summary->lineage.branch == record_.lineage.branch)
                                           : !lesser_streams_.contains(one.stream()) &&
                                                 std::ranges::count(record_.earlier_damage, short_name(one)) == 0;
    if (counts) unusable.push_back(short_name(one));
  }
  if (unusable.empty()) return;
  fail(Kind::damaged,
       "{} has checkpoints, but each is damaged or on an abandoned branch: {}. Cairn will not start over by itself. "
       "Restore one, name one in resume.from, or start over with resume.from = \"none\" and run.overwrite = true.",
       folder_->path().string(), join_some(unusable));
}

void StartChoice::refuse_clash(int64_t start_step) const {
  for (const Listed& one : listed_) {
    if (config_.overwrite || !is_in_a_stream(one) || !one.sound() || record_.owns(*one.summary)) continue;
    if (one.summary->progress.step <= start_step) continue;
    fail(Kind::usage,
         "{} belongs to another run, and this one could come to need its name. Move it away, choose another run.dir, "
         "or set run.overwrite = true. To go on from it, name it in resume.from.",
         one.path.string());
  }
}

void StartChoice::open_branch(const std::optional<Manifest>& loaded) {
  set_aside_bad_manifests();
  const RunRecord before = std::exchange(record_, branched(record_, seeded_, loaded, listed_));
  std::vector<std::string> abandoned;
  for (const Listed& one : listed_) {
    if (one.sound() && before.follows(*one.summary) && !record_.follows(*one.summary))
      abandoned.push_back(short_name(one));
  }
  if (abandoned.empty()) return;
  log::warning("starting from {} abandons {}, which will be neither resumed nor pruned", config_.resume.from,
               join_some(abandoned));
}

void StartChoice::settle(const std::optional<Attempt>& attempt, const std::optional<Manifest>& loaded) {
  const int64_t step = loaded && attempt->mode == LoadMode::train ? loaded->progress.step : 0;
  if (attempt && attempt->mode == LoadMode::train)
    log::info("resumed from {} at step {}", attempt->path.string(), step);
  if (attempt && attempt->mode == LoadMode::weights) log::info("loaded the weights of {}", attempt->path.string());
  if (folder_ == nullptr) return;
  refuse_clash(step);
  if (!attempt && continues_ && !listed_.empty()) {
    log::warning("{} has no checkpoint that training can resume from, so it starts at step 0",
                 folder_->path().string());
  }
  if (!continues_) open_branch(loaded);
  folder_->begin(record_, step, attempt ? attempt->path : Path());
}

}  // namespace cairn
