#include "policy/start.h"

#include <algorithm>
#include <ranges>

#include "base/fail.h"
#include "base/shell_word.h"
#include "base/text.h"
#include "config/check_config.h"
#include "policy/branches.h"

namespace cairn {
namespace {

Line resumable_line(const StartFacts& facts, const RunRecord& record) {
  return current_line(record, facts.listed, facts.site, Among::complete);
}

bool names_one_of(const StartFacts& facts, const std::vector<Listed>& checkpoints) {
  return std::ranges::any_of(checkpoints, [&](const Listed& one) {
    const Path relative = one.path.lexically_relative(facts.site.path);
    return (!relative.empty() && relative == facts.named.origin_relative) || one.real_path == facts.named.origin;
  });
}

[[noreturn]] void refuse_to_choose(const StartFacts& facts, const std::vector<Listed>& diverged) {
  fail(Kind::usage,
       "{} holds histories that have diverged, as when copies of a run are trained apart and then merged. Their "
       "newest checkpoints are:{}\nNothing has been deleted. Name the one to go on from in resume.from, and the others "
       "are kept as abandoned. To `cairn train`, add for example:\n  --set resume.from={}{}",
       facts.site.path.string(), describe_ends(diverged), shell_word(diverged.front().path.string()),
       facts.config.resume.mode == LoadMode::train ? "" : " --set resume.mode=train");
}

/// Whether training could go on from it, were it sound and in the right history. A job that names the origin of its
/// branch again goes on only from that branch.
bool is_candidate(const Summary& checkpoint, const Course& course) {
  return checkpoint.complete && course.record.owns(checkpoint) &&
         (!course.began_from_named || checkpoint.lineage.id == course.record.lineage.id);
}

const Listed* newest_resumable(const StartFacts& facts, const Course& course, const History& history) {
  const auto newest = [&](const auto& serves) -> const Listed* {
    for (const Listed& one : facts.listed | std::views::reverse) {
      if (one.sound() && is_candidate(*one.summary, course) && serves(one)) return &one;
    }
    return nullptr;
  };
  const auto is_followed = [&](const Listed& one) {
    return !one.summary->stream.empty() && follows(history, *one.summary);
  };
  if (auto* own = newest([&](const Listed& one) { return facts.site.is_witness(one) && is_followed(one); })) return own;
  if (auto* kept_beside_the_streams = newest(is_followed)) return kept_beside_the_streams;
  // A conversion is not what the run saved, so it serves only if someone has put it in a stream.
  return newest([&](const Listed& one) {
    return one.summary->stream.empty() && facts.site.in_a_stream(one) &&
           (one.summary->lineage.id == course.record.lineage.id || follows(history, *one.summary));
  });
}

void refuse_to_start_over(const StartFacts& facts, const Course& course) {
  std::vector<std::string> unusable;
  for (const Listed& one : facts.listed) {
    const bool counts = is_identified(one)
                            ? is_candidate(*one.summary, course)
                            : !facts.non_resumable_streams.contains(one.stream()) &&
                                  std::ranges::count(course.record.earlier_damage, one.short_name()) == 0;
    if (counts) unusable.push_back(one.short_name());
  }
  if (unusable.empty()) return;
  fail(Kind::damaged,
       "{} has checkpoints, but each is damaged, converted or on an abandoned branch: {}. Cairn will not start over by "
       "itself. Restore one, name one in resume.from, or start over with resume.from = \"none\" and run.overwrite = "
       "true.",
       facts.site.path.string(), join_some(unusable));
}

/// Until a branch has a checkpoint, its origin is all that it can go on from.
Source origin_of_branch(const StartFacts& facts, const Course& course) {
  const RunRecord& record = course.record;
  // In the run's own folder, `latest` and the origin's name may have come to mean something else.
  for (const Listed& one : facts.listed) {
    if (!one.sound() || one.summary->stream.empty() || !record.owns(*one.summary)) continue;
    const bool is_its_job = record.origin_job.empty() || one.summary->job == record.origin_job;
    if (is_its_job && one.summary->sequence == record.origin_sequence) return {Source::Type::origin_in_run, one};
  }
  return {course.began_from_named ? Source::Type::named : Source::Type::origin_elsewhere};
}

}  // namespace

Course choose_course(const StartFacts& facts, const std::optional<RunRecord>& stored, RunRecord fresh) {
  const Config& config = facts.config;
  if (config.resume.from == "none") {
    if (facts.listed.empty() || config.overwrite) return {std::move(fresh)};
    fail(Kind::usage,
         "{} is \"none\", but {} holds an earlier run's checkpoints, such as {}. Choose another run.dir, resume with "
         "\"auto\", or set run.overwrite = true to replace them.",
         key_title(config, "resume.from"), facts.site.path.string(), facts.listed.back().short_name());
  }
  Course course{current_record(stored, facts.listed, facts.site).value_or(std::move(fresh)), true};
  if (!names_a_checkpoint(config.resume)) return course;
  // A job that is requeued names its origin again, and must not go back to it.
  course.began_from_named = have_same_origin(course.record.lineage, facts.named);
  course.continues = descends_from(course.record, facts.named) && !config.resume.branch &&
                     !names_one_of(facts, resumable_line(facts, course.record).diverged);
  return course;
}

Source choose_source(const StartFacts& facts, const Course& course) {
  if (!course.continues) return {names_a_checkpoint(facts.config.resume) ? Source::Type::named : Source::Type::nothing};
  const Line line = resumable_line(facts, course.record);
  if (!line.diverged.empty()) refuse_to_choose(facts, line.diverged);
  if (const Listed* newest = newest_resumable(facts, course, line.history)) return {Source::Type::newest, *newest};
  refuse_to_start_over(facts, course);
  return course.record.lineage.origin.empty() ? Source() : origin_of_branch(facts, course);
}

void refuse_clash_with_other_run(const StartFacts& facts, const RunRecord& record, int64_t step) {
  if (facts.config.overwrite) return;
  for (const Listed& one : facts.listed) {
    if (!facts.site.in_a_stream(one) || !one.sound() || record.owns(*one.summary)) continue;
    if (one.summary->progress.step <= step) continue;
    fail(Kind::usage,
         "{} belongs to another run, and this one could come to need its name. Move it away, choose another run.dir, "
         "or set run.overwrite = true. To go on from it, name it in resume.from.",
         one.path.string());
  }
}

std::vector<Listed> abandoned_by(const StartFacts& facts, const RunRecord& before, const RunRecord& after) {
  const Line line = current_line(before, facts.listed, facts.site, Among::all);
  std::vector<Listed> abandoned;
  for (const Listed& one : facts.listed) {
    if (!facts.site.is_witness(one) || follows(after.history, *one.summary)) continue;
    const Relation was = relation_of(one, before, line, facts.site);
    if (was == Relation::current || was == Relation::diverged) abandoned.push_back(one);
  }
  return abandoned;
}

}  // namespace cairn
