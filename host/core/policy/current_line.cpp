#include "policy/current_line.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/text.h"

namespace cairn {
namespace {

/// The step that a job of 1.0 started from, if the names show it.
std::optional<int64_t> start_step_of(const Summary& checkpoint) {
  if (checkpoint.resumed_from.empty()) return 0;
  const auto digits_at = [](const std::string& name) { return name.find_last_not_of("0123456789") + 1; };
  const std::string start = Path(checkpoint.resumed_from).filename();
  const size_t at = digits_at(checkpoint.name);
  const bool are_named_by_step = parse_integer(checkpoint.name.substr(at)) == checkpoint.progress.step &&
                                 start.substr(0, digits_at(start)) == checkpoint.name.substr(0, at);
  return are_named_by_step ? parse_integer(start.substr(at)) : std::nullopt;
}

/// All that 1.0 saved on a branch passes for one job's. Only counters and paths can show that it is not.
bool could_lead_to(const Summary& earlier, const Summary& later) {
  if (earlier.sequence >= later.sequence) return earlier.sequence == later.sequence && earlier.content == later.content;
  const bool is_same_job = earlier.resumed_from == later.resumed_from;
  return earlier.progress.step <=
         std::min(later.progress.step, is_same_job ? INT64_MAX : start_step_of(later).value_or(INT64_MAX));
}

bool is_of_later_branch(const Summary& checkpoint, const RunRecord& record) {
  if (!record.owns(checkpoint) || checkpoint.lineage.branch <= record.lineage.branch) return false;
  const auto is_numbered = [&](const Lineage& lineage) { return lineage.id == numbered_id(record.id, lineage.branch); };
  return checkpoint.history.earlier_branches.contains(record.lineage.id) ||
         (is_numbered(checkpoint.lineage) && is_numbered(record.lineage));
}

RunRecord record_implied_by(const Summary& checkpoint) {
  return {.id = checkpoint.run, .lineage = checkpoint.lineage, .history = checkpoint.history};
}

/// Takes the newest of the best kind: a complete checkpoint before an export, and an original before a conversion.
std::optional<RunRecord> record_of_streams(const std::vector<Listed>& listed, const RunSite& site) {
  const auto merit = [](const Summary& one) { return std::pair(one.complete, !one.stream.empty()); };
  const Summary* best = nullptr;
  for (const Listed& one : listed) {
    if (!one.summary || one.summary->run.empty() || !site.in_a_stream(one)) continue;
    if (best == nullptr || merit(*one.summary) >= merit(*best)) best = &*one.summary;
  }
  if (best == nullptr) return std::nullopt;
  RunRecord record = record_implied_by(*best);
  // Exports alone may have been copied here to start from, and where their run began is then beside the point.
  if (!best->complete) record.lineage.origin = record.lineage.origin_relative = "";
  return record;
}

/// 1.0 did not record what a rollback left behind. It is what was saved before anything on the new branch was.
void add_what_1_0_abandoned(RunRecord& record, const std::vector<Listed>& listed) {
  if (record.lineage.id != numbered_id(record.id, record.lineage.branch)) return;
  for (const Listed& one : listed) {
    if (!one.summary || !record.owns(*one.summary)) continue;
    const Summary& summary = *one.summary;
    if (summary.lineage.id == record.lineage.id) return;
    if (!summary.has_history()) extend(record.history.seen, summary);
  }
}

/// Another run contends for the folder if it was started in place of this one, or if no record says whose it is.
bool contends(const Listed& one, const RunRecord& record, const RunSite& site) {
  const Summary& summary = *one.summary;
  return summary.complete && site.in_a_stream(one) &&
         (record.is_guessed || summary.history.earlier_branches.contains(record.lineage.id));
}

}  // namespace

bool reaches(const JobSteps& steps, const Summary& checkpoint) {
  const auto job = steps.find(checkpoint.job);
  return job != steps.end() && checkpoint.progress.step <= job->second;
}

void extend(JobSteps& steps, const Summary& checkpoint) {
  extend(steps, JobSteps{{checkpoint.job, checkpoint.progress.step}});
}

History history_after(const Summary& checkpoint) {
  History history = checkpoint.history;
  history.ancestors[checkpoint.job] = checkpoint.progress.step;
  return history;
}

History history_after(const Summary& checkpoint, const std::vector<Listed>& listed) {
  History history = history_after(checkpoint);
  for (const Listed& one : listed) {
    if (checkpoint.has_history() || !one.summary || one.summary->job != checkpoint.job) continue;
    // Another stream may have saved the same step a moment later.
    const bool is_same_state =
        one.summary->progress.step == checkpoint.progress.step && one.summary->resumed_from == checkpoint.resumed_from;
    if (follows(history, *one.summary) && !is_same_state && !could_lead_to(*one.summary, checkpoint)) {
      history.not_ancestors.insert(one.summary->content);
    }
  }
  history.not_ancestors.erase(checkpoint.content);
  return history;
}

bool follows(const History& history, const Summary& checkpoint) {
  if (!checkpoint.has_history() && history.not_ancestors.contains(checkpoint.content)) return false;
  return reaches(history.ancestors, checkpoint) || (!checkpoint.complete && reaches(history.undone, checkpoint));
}

bool has_met(const History& history, const Summary& checkpoint) {
  return reaches(history.ancestors, checkpoint) || reaches(history.undone, checkpoint) ||
         reaches(history.seen, checkpoint);
}

bool accounts_for(const Summary& later, const Summary& earlier) {
  const bool same_job = later.job == earlier.job;
  if (same_job && later.has_history()) return true;
  if (same_job) return !earlier.complete || could_lead_to(earlier, later);
  // Only opening a branch passes over a checkpoint that training could go on from.
  return earlier.complete ? reaches(later.history.ancestors, earlier) : has_met(later.history, earlier);
}

bool RunSite::is_witness(const Listed& one) const {
  if (!one.sound() || one.summary->stream.empty()) return false;
  const Summary& summary = *one.summary;
  return in_a_stream(one) || summary.stream == one.stream() || summary.folder.is(folder);
}

std::optional<RunRecord> current_record(std::optional<RunRecord> stored, const std::vector<Listed>& listed,
                                        const RunSite& site) {
  const bool is_guessed = !stored;
  std::optional<RunRecord> record = stored ? std::move(stored) : record_of_streams(listed, site);
  if (!record) return std::nullopt;
  for (const Listed& one : listed) {
    if (!site.is_witness(one) || !is_of_later_branch(*one.summary, *record)) continue;
    RunRecord later = record_implied_by(*one.summary);
    later.earlier = std::move(record->earlier);
    if (!record->lineage.origin.empty()) later.earlier.push_back(record->lineage);
    record = std::move(later);
  }
  add_what_1_0_abandoned(*record, listed);
  record->is_guessed = is_guessed;
  return record;
}

Line current_line(const RunRecord& record, const std::vector<Listed>& listed, const RunSite& site, Among among) {
  const auto is_on_branch = [&](const Listed& one) { return one.summary->lineage.id == record.lineage.id; };
  std::vector<Listed> ends;
  const auto add_if_an_end = [&](const Listed& one) {
    const auto covers_it = [&](const Listed& end) { return accounts_for(*end.summary, *one.summary); };
    if (std::ranges::none_of(ends, covers_it)) ends.push_back(one);
  };
  std::vector<const Listed*> before_branch;  // what it follows from, newest first
  for (const Listed& one : listed | std::views::reverse) {
    if (!site.is_witness(one) || (among == Among::complete && !one.summary->complete)) continue;
    if (!is_on_branch(one) && has_met(record.history, *one.summary)) {
      if (follows(record.history, *one.summary)) before_branch.push_back(&one);
    } else if (record.owns(*one.summary) || contends(one, record, site)) {
      add_if_an_end(one);
    }
  }

  const auto own_end = std::ranges::find_if(ends, is_on_branch);
  const bool has_saved = own_end != ends.end();
  Line line{has_saved ? history_after(*own_end->summary) : record.history};
  extend(line.history.seen, record.history.seen);
  if (has_saved) {
    // While the origin was damaged or missing, the branch may have gone on from an older checkpoint.
    for (const Listed* one : before_branch) {
      if (one->summary->complete) add_if_an_end(*one);
    }
  } else if (!ends.empty() && !before_branch.empty()) {
    ends.push_back(*before_branch.front());
  }
  if (ends.size() > (has_saved ? 1 : 0)) line.diverged = std::move(ends);
  return line;
}

Relation relation_of(const Listed& one, const RunRecord& record, const Line& line, const RunSite& site) {
  const Summary& summary = *one.summary;
  if (!record.owns(summary)) return Relation::foreign;
  const bool is_followed = follows(line.history, summary);
  const auto leads_to = [&](const Listed& end) { return follows(history_after(*end.summary), summary); };
  if (std::ranges::any_of(line.diverged, leads_to) && !std::ranges::all_of(line.diverged, leads_to)) {
    return Relation::diverged;
  }
  if (is_followed) return Relation::current;
  if (reaches(line.history.seen, summary)) return Relation::abandoned;
  return site.is_witness(one) ? Relation::current : Relation::foreign;
}

std::string describe_ends(const std::vector<Listed>& ends) {
  std::string text;
  for (const Listed& end : ends) {
    const Summary& summary = *end.summary;
    text += fmt::format("\n  {} (step {}, saved at {}{})", end.path.string(), summary.progress.step, summary.created,
                        summary.has_history() ? " in " + summary.folder.path : "");
  }
  return text;
}

}  // namespace cairn
