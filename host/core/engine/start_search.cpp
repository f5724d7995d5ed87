#include "engine/start_search.h"

#include <algorithm>
#include <utility>

#include "base/checksum.h"
#include "base/environment.h"
#include "base/fail.h"
#include "base/text.h"
#include "config/check_config.h"
#include "config/name_template.h"
#include "engine/committer.h"
#include "engine/passed_over.h"
#include "manifest/verify.h"
#include "policy/branches.h"
#include "policy/local_line.h"
#include "repository/listing.h"
#include "repository/resolve.h"

namespace cairn {
namespace {

std::string short_names(const std::vector<Listed>& checkpoints) {
  std::vector<std::string> names(checkpoints.size());
  std::ranges::transform(checkpoints, names.begin(), &Listed::short_name);
  return join_some(names);
}

}  // namespace

StartSearch::StartSearch(Store& store, const Config& config, Repository* repository,
                         std::set<std::string> non_resumable_streams)
    : store_(store), config_(config), repository_(repository) {
  if (repository_ == nullptr) return;
  repository_->refresh({});
  const RunSite& site = site_ = repository_->site();
  list_again();
  const StartFacts& facts = facts_.emplace(
      StartFacts{config_, site, listed_, std::move(non_resumable_streams),
                 names_a_checkpoint(config_.resume) ? named_origin(config_.resume, site.path) : Lineage()});
  const std::optional<RunRecord> stored = config_.resume.from == "none" ? std::nullopt : repository_->read_record();
  course_ = choose_course(facts, stored, new_record(unique_token(), unique_token(), facts.listed, site));
  if (config_.resume.from == "none") account_for_earlier_run(*repository_, config_);
  if (!stored || stored->lineage.id == course_.record.lineage.id) return;
  log::warning("{} is older than the checkpoints beside it, which show that the run has since gone on from {}",
               (site.path / kRunRecordName).string(), course_.record.lineage.origin);
}

void StartSearch::look_on_hosts(const HostsRepository& hosts) {
  hosts_ = &hosts;
  site_.streams.insert(hosts.site().streams.begin(), hosts.site().streams.end());
}

void StartSearch::list_again() {
  listed_ = repository_->list();
  if (hosts_ == nullptr || !course_.continues) return;
  for (Listed& one : local_line(hosts_->list(), repository_->list(), course_.record, site_)) {
    insert_listed(listed_, std::move(one));
  }
}

bool StartSearch::is_local(const Listed& checkpoint) const {
  return hosts_ != nullptr && std::ranges::count(hosts_->list(), checkpoint.path, &Listed::path) > 0;
}

std::optional<StartSearch::Attempt> StartSearch::next() {
  if (!facts_) return names_a_checkpoint(config_.resume) ? std::optional(named_attempt()) : std::nullopt;
  if (course_.continues) mark_bad_manifests();
  list_again();
  source_ = choose_source(*facts_, course_);
  if (course_.continues && !config_.dry_run) account_for_folders_left(*facts_, course_.record, source_, warn_once_);
  if (hosts_ != nullptr && course_.continues) account_for_passed_over(*hosts_, course_.record, source_, warn_once_);
  std::optional<Attempt> attempt = attempt_at_source();
  if (!attempt) return std::nullopt;
  if (attempt->is_local) attempt->on_hosts = source_.checkpoint;
  tried_.insert(attempt->path.string() + commit_id(attempt->on_hosts));
  attempt->is_fallback = tried_.size() > 1;
  return attempt;
}

std::optional<StartSearch::Attempt> StartSearch::attempt_at_source() const {
  switch (source_.type) {
    case Source::Type::named:
      return named_attempt();
    case Source::Type::newest:
      return attempt_at_newest();
    case Source::Type::origin_in_run:
      return Attempt{source_.checkpoint.path, course_.record.lineage.origin_mode, true, is_local(source_.checkpoint)};
    case Source::Type::origin_elsewhere:
      return attempt_at_origin();
    case Source::Type::nothing:
      break;
  }
  return std::nullopt;
}

StartSearch::Attempt StartSearch::named_attempt() const {
  Attempt attempt{.mode = config_.resume.mode, .named = true};
  check_key(config_, "resume.from", ": ",
            [&] { attempt.path = resolve_checkpoint(store_, expand_home(config_.resume.from)); });
  return attempt;
}

StartSearch::Attempt StartSearch::attempt_at_newest() const {
  const Listed& newest = source_.checkpoint;
  if (newest.summary->stream.empty()) {
    log::warning("the run has no checkpoint of its own to go on from, so it takes the conversion {}",
                 newest.path.string());
  }
  if (names_a_checkpoint(config_.resume)) {
    const Path origin = facts_.value().named.origin;
    const bool is_there = !lies_within(origin, normal_path(repository_->site().path)) || is_checkpoint(store_, origin);
    log::info("this run has already started from {}, so it goes on from its own newest checkpoint.{}",
              config_.resume.from, is_there ? " To start from there again, set resume.branch = true." : "");
  }
  if (is_local(newest)) return {.path = newest.path, .is_local = true};
  return {repository_->open(newest).path};
}

StartSearch::Attempt StartSearch::attempt_at_origin() const {
  const Lineage& lineage = course_.record.lineage;
  const Path& run = repository_->site().path;
  if (const std::optional<Path> origin = find_origin(store_, lineage, run)) return {*origin, lineage.origin_mode, true};
  fail(Kind::usage,
       "the run in {} began from {}, which is gone, and has no checkpoint of its own yet. Name a checkpoint in "
       "resume.from, or start over with resume.from = \"none\".",
       run.string(), lineage.origin);
}

void StartSearch::pass_over(const DamageError& error) {
  const Listed& checkpoint = source_.checkpoint;
  const Location files = repository_->open(checkpoint);
  // One faulty machine or plugin would otherwise have every checkpoint of the run set aside, one after another.
  if (!has_damage(files.store, files.path, error.files())) {
    fail(Kind::failed,
         "{}\nBut rank 0 finds all of {} as it was written, so nothing is set aside. Suspect the machine that read it, "
         "or its plugin. To go on from an older checkpoint, name that in resume.from.",
         error.what(), checkpoint.path.string());
  }
  mark_damaged(*repository_, checkpoint, error.what());
}

/// A manifest that was written elsewhere is in a user's copy, or else has been swapped in. Only the files tell which.
std::string StartSearch::damage_to_manifest(const Listed& one) const {
  if (!one.summary) return one.damage;
  const Summary& summary = *one.summary;
  const bool in_place = has_its_name(one.path, summary) && (summary.stream.empty() || summary.stream == one.stream());
  if (in_place || !course_.record.owns(summary) || !repository_->site().in_a_stream(one)) return {};
  try {
    const Location files = repository_->open(one);
    read_twice_if_damaged([&] { spot_check(files.store, files.path); });
    return {};
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged) throw;
    return fmt::format("its manifest was written for {}/{}, and {}", summary.stream, summary.name, error.what());
  }
}

void StartSearch::mark_bad_manifests() {
  // Marking changes the list, so this goes through a copy.
  for (const Listed& one : std::vector(repository_->list())) {
    const std::string damage = one.is_marked_damaged() ? "" : damage_to_manifest(one);
    if (damage.empty()) continue;
    // Beside the streams, it may be anybody's.
    if (repository_->site().in_a_stream(one)) {
      mark_damaged(*repository_, one, damage);
    } else {
      warn_once_(one.path, fmt::format("ignoring {}: {}", one.path.string(), damage));
    }
  }
}

std::optional<JobState> StartSearch::conclude(const std::optional<Attempt>& attempt, const Loaded& loaded) {
  const Summary* const summary = loaded.manifest ? &*loaded.manifest : nullptr;
  const bool has_resumed = attempt && attempt->mode == LoadMode::train;
  const int64_t step = has_resumed ? loaded.progress.step : 0;
  const Path loaded_from = attempt ? attempt->path : Path();
  if (has_resumed) {
    log::info("resumed from {} at step {}", loaded_from.string(), step);
  } else if (attempt) {
    log::info("loaded the weights of {}", loaded_from.string());
  }
  if (!facts_) return std::nullopt;
  const StartFacts& facts = *facts_;

  refuse_clash_with_other_run(facts, course_.record, step);
  if (!attempt && course_.continues && !facts.listed.empty()) {
    log::warning("{} has no checkpoint that training can resume from, so it starts at step 0",
                 facts.site.path.string());
  }
  if (!course_.continues) open_branch(summary);

  const Summary* const own = has_resumed && summary != nullptr && course_.record.owns(*summary) ? summary : nullptr;
  const bool is_resumable = facts.non_resumable_streams.size() < config_.streams.size();
  JobState job{.id = unique_token(),
               .record = course_.record,
               .history = history_of_new_job(course_.record, own, step, facts.listed, facts.site),
               .resume_step = is_resumable ? std::optional(step) : std::nullopt,
               .sequence = own != nullptr ? own->sequence : 0,
               .resumed_from = loaded_from};
  if (own != nullptr && loaded.in_part) job.history.loaded_in_part.insert(own->job_and_step());
  number_job(job);
  warn_of_strays(job);
  return job;
}

void StartSearch::number_job(JobState& job) const {
  RunRecord& record = job.record;
  record.local_dirs.clear();
  for (const Stream& stream : config_.streams) {
    if (cairn::is_local(stream)) record.local_dirs[stream.id] = local_folder_of(stream, config_, "{host}");
  }
  if (hosts_ == nullptr && record.job_number == 0) return;
  // The record may be older than the checkpoints.
  const auto count = [&](const Listed& one) {
    if (one.summary) record.job_number = std::max(record.job_number, one.summary->sequence / kSequencesPerJob);
  };
  std::ranges::for_each(listed_, count);
  if (hosts_ != nullptr) std::ranges::for_each(hosts_->holdings(), count, &Spread::listed);
  job.sequence = ++record.job_number * kSequencesPerJob;
}

void StartSearch::open_branch(const Summary* origin) {
  const StartFacts& facts = facts_.value();
  repository_->refresh({});
  mark_bad_manifests();
  list_again();
  Lineage branch = facts.named;
  branch.id = unique_token();
  const RunRecord before =
      std::exchange(course_.record, branched(course_.record, branch, origin, facts.listed, facts.site));
  const std::vector<Listed> abandoned = abandoned_by(facts, before, course_.record);
  if (abandoned.empty()) return;
  log::warning("starting from {} abandons {}, which will be neither resumed nor pruned", config_.resume.from,
               short_names(abandoned));
}

void StartSearch::warn_of_strays(const JobState& job) const {
  std::vector<Listed> left = strays(job.record, job.history, repository_->list(), repository_->site());
  std::erase_if(left, [&](const Listed& one) { return config_.overwrite && !job.record.owns(*one.summary); });
  if (left.empty()) return;
  log::warning(
      "this job does not go on from the training that saved {}, so it will neither prune nor replace what that left. "
      "Delete from {} what you no longer want.",
      short_names(left), repository_->site().path.string());
}

}  // namespace cairn
