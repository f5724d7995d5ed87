#include "engine/start_choice.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/environment.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/shell_word.h"
#include "base/text.h"
#include "config/check_config.h"
#include "manifest/verify.h"
#include "policy/branches.h"
#include "policy/job_history.h"
#include "repository/resolve.h"
#include "store/links.h"

namespace cairn {

StartChoice::StartChoice(FileSystem& store, const Config& config, RunFolder* folder,
                         std::set<std::string> non_resumable_streams)
    : store_(store), config_(config), folder_(folder), non_resumable_streams_(std::move(non_resumable_streams)) {
  if (folder_ == nullptr) return;
  listed_ = folder_->list();
  const bool afresh = config_.resume.from == "none";
  record_ = new_record(listed_, folder_->site());
  if (!afresh) read_record();
  if (is_named()) seeded_ = seeded_by(config_.resume, folder_->path());
  own_seed_ = is_named() && have_same_seed(record_.lineage, seeded_);
  continues_ = is_named() ? descends_from(record_, seeded_) && !config_.resume.branch && !names_one_of(line().diverged)
                          : !afresh;
  if (afresh && !listed_.empty() && !config_.overwrite) {
    fail(Kind::usage,
         "{} is \"none\", but {} holds an earlier run's checkpoints, such as {}. Choose another run.dir, resume with "
         "\"auto\", or set run.overwrite = true to replace them.",
         key_title(config_, "resume.from"), folder_->path().string(), short_name(listed_.back()));
  }
}

bool StartChoice::is_named() const { return names_a_checkpoint(config_.resume); }

void StartChoice::read_record() {
  const std::optional<RunRecord> stored = read_run_record(store_, folder_->path());
  const std::optional<RunRecord> current = current_record(stored, listed_, folder_->site());
  if (current) record_ = *current;
  if (!stored || stored->lineage.id == record_.lineage.id) return;
  log::warning("{} is older than the checkpoints beside it, which show that the run has since gone on from {}",
               (folder_->path() / kRunRecordName).string(), record_.lineage.seed);
}

bool StartChoice::names_one_of(const std::vector<Listed>& checkpoints) const {
  return std::ranges::any_of(checkpoints, [&](const Listed& one) { return normal_path(one.path) == seeded_.seed; });
}

std::optional<StartChoice::Attempt> StartChoice::next() {
  if (!continues_) return is_named() ? std::optional(named_attempt()) : std::nullopt;
  set_aside_bad_manifests();
  const Line current = line();
  if (!current.diverged.empty()) refuse_to_choose(current.diverged);
  if (auto attempt = newest_resumable(current)) {
    if (is_named()) {
      const bool is_there =
          is_checkpoint(store_, seeded_.seed) || !lies_within(seeded_.seed, normal_path(folder_->path()));
      log::info("this run has already started from {}, so it goes on from its own newest checkpoint.{}",
                config_.resume.from, is_there ? " To start from there again, set resume.branch = true." : "");
    }
    return attempt;
  }
  refuse_to_start_over();
  return record_.lineage.seed.empty() ? std::nullopt : std::optional(seed_attempt());
}

void StartChoice::refuse_to_choose(const std::vector<Listed>& diverged) const {
  fail(Kind::usage,
       "{} holds histories that have diverged, as when copies of a run are trained apart and then merged. Their "
       "newest checkpoints are:{}\nNothing has been deleted. Name the one to go on from in resume.from, and the others "
       "are kept as abandoned. To `cairn train`, add for example:\n  --set resume.from={}{}",
       folder_->path().string(), describe_ends(diverged), shell_word(diverged.front().path.string()),
       config_.resume.mode == LoadMode::train ? "" : " --set resume.mode=train");
}

StartChoice::Attempt StartChoice::named_attempt() const {
  Attempt attempt{.mode = config_.resume.mode, .named = true};
  check_key(config_, "resume.from", ": ",
            [&] { attempt.path = resolve_checkpoint(store_, expand_home(config_.resume.from)); });
  return attempt;
}

/// Until a branch has a checkpoint, its seed is all that it can go on from.
StartChoice::Attempt StartChoice::seed_attempt() const {
  const Lineage& lineage = record_.lineage;
  // In the run's own folder, `latest` and the seed's name may have come to mean something else.
  for (const Listed& one : listed_) {
    if (!one.sound() || one.summary->stream.empty() || !record_.owns(*one.summary)) continue;
    const bool is_its_job = record_.seed_job.empty() || one.summary->job == record_.seed_job;
    if (is_its_job && one.summary->sequence == record_.seed_sequence) return {one.path, lineage.seed_mode, true};
  }
  if (own_seed_) return named_attempt();
  for (const Path& seed : {Path(lineage.seed), normal_path(folder_->path() / lineage.seed_relative)}) {
    if (is_folder(store_, seed)) return {resolve_checkpoint(store_, seed), lineage.seed_mode, true};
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
    read_twice_if_damaged([&] { spot_check(store_, one.path); });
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
    if (damage.empty()) continue;
    // Beside the streams, it may be anybody's.
    if (is_in_a_stream(one)) {
      folder_->set_aside_damaged(one.path, damage);
    } else {
      folder_->warn_once(one.path, fmt::format("ignoring {}: {}", one.path.string(), damage));
    }
  }
  listed_ = folder_->list();
}

std::optional<StartChoice::Attempt> StartChoice::newest_resumable(const Line& line) const {
  const auto newest = [&](const auto& serves) -> std::optional<Attempt> {
    for (const Listed& one : listed_ | std::views::reverse) {
      if (!one.sound() || !one.summary->complete || !record_.owns(*one.summary)) continue;
      if ((!own_seed_ || one.summary->lineage.id == record_.lineage.id) && serves(one)) return Attempt{one.path};
    }
    return std::nullopt;
  };
  const auto is_followed = [&](const Listed& one) {
    return !one.summary->stream.empty() && follows(line.history, *one.summary);
  };
  if (auto own = newest([&](const Listed& one) { return folder_->site().is_witness(one) && is_followed(one); }))
    return own;
  if (auto kept_beside_the_streams = newest(is_followed)) return kept_beside_the_streams;
  // A conversion is not what the run saved, so it serves only if someone has put it in a stream.
  auto conversion = newest([&](const Listed& one) {
    return one.summary->stream.empty() && is_in_a_stream(one) &&
           (one.summary->lineage.id == record_.lineage.id || follows(line.history, *one.summary));
  });
  if (conversion) {
    log::warning("the run has no checkpoint of its own to go on from, so it takes the conversion {}",
                 conversion->path.string());
  }
  return conversion;
}

void StartChoice::refuse_to_start_over() const {
  std::vector<std::string> unusable;
  for (const Listed& one : listed_) {
    const bool counts = is_identified(one) ? one.summary->complete && record_.owns(*one.summary) &&
                                                 (!own_seed_ || one.summary->lineage.id == record_.lineage.id)
                                           : !non_resumable_streams_.contains(one.stream()) &&
                                                 std::ranges::count(record_.earlier_damage, short_name(one)) == 0;
    if (counts) unusable.push_back(short_name(one));
  }
  if (unusable.empty()) return;
  fail(Kind::damaged,
       "{} has checkpoints, but each is damaged, converted or on an abandoned branch: {}. Cairn will not start over by "
       "itself. Restore one, name one in resume.from, or start over with resume.from = \"none\" and run.overwrite = "
       "true.",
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
  const Line before = current_line(record_, listed_, folder_->site(), Among::all);
  const RunRecord old = std::exchange(record_, branched(record_, seeded_, loaded, listed_, folder_->site()));
  std::vector<std::string> abandoned;
  for (const Listed& one : listed_) {
    if (!folder_->site().is_witness(one) || follows(record_.history, *one.summary)) continue;
    const Relation was = relation_of(one, old, before, folder_->site());
    if (was == Relation::current || was == Relation::diverged) abandoned.push_back(short_name(one));
  }
  if (abandoned.empty()) return;
  log::warning("starting from {} abandons {}, which will be neither resumed nor pruned", config_.resume.from,
               join_some(abandoned));
}

std::optional<Committer::Outset> StartChoice::settle(const std::optional<Attempt>& attempt, const Loaded& loaded) {
  const int64_t step = loaded.manifest && attempt->mode == LoadMode::train ? loaded.manifest->progress.step : 0;
  if (attempt && attempt->mode == LoadMode::train)
    log::info("resumed from {} at step {}", attempt->path.string(), step);
  if (attempt && attempt->mode == LoadMode::weights) log::info("loaded the weights of {}", attempt->path.string());
  if (folder_ == nullptr) return std::nullopt;
  refuse_clash(step);
  if (!attempt && continues_ && !listed_.empty()) {
    log::warning("{} has no checkpoint that training can resume from, so it starts at step 0",
                 folder_->path().string());
  }
  if (!continues_) open_branch(loaded.manifest);
  return outset_after(attempt, loaded, step);
}

Committer::Outset StartChoice::outset_after(const std::optional<Attempt>& attempt, const Loaded& loaded,
                                            int64_t step) const {
  const bool is_own = loaded.manifest && attempt->mode == LoadMode::train && record_.owns(*loaded.manifest);
  const Summary* resumed = is_own ? &*loaded.manifest : nullptr;
  const bool is_resumable = non_resumable_streams_.size() < config_.streams.size();
  Committer::Outset outset{.record = record_,
                           .history = history_of_new_job(record_, resumed, step, listed_, folder_->site()),
                           .resume_step = is_resumable ? std::optional(step) : std::nullopt,
                           .sequence = is_own ? resumed->sequence : 0,
                           .resumed_from = attempt ? attempt->path : Path()};
  if (is_own && loaded.in_part) outset.history.loaded_in_part.insert(resumed->job_and_step());
  std::vector<std::string> names;
  for (const Listed& one : strays(record_, outset.history, listed_, folder_->site())) {
    if (record_.owns(*one.summary) || !config_.overwrite) names.push_back(short_name(one));
  }
  if (!names.empty()) {
    log::warning(
        "this job does not go on from the training that saved {}, so it will neither prune nor replace what that left. "
        "Delete from {} what you no longer want.",
        join_some(names), folder_->path().string());
  }
  return outset;
}

}  // namespace cairn
