#include "policy/branches.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/environment.h"

namespace cairn {
namespace {

/// Notes a branch, and all that led to it, as something that `history` was begun in view of.
void leave_behind(History& history, const Lineage& branch, const History& its_history) {
  for (const JobSteps* steps : {&its_history.ancestors, &its_history.undone, &its_history.seen}) {
    extend(history.seen, *steps);
  }
  history.earlier_branches.insert(branch.id);
  history.earlier_branches.insert(its_history.earlier_branches.begin(), its_history.earlier_branches.end());
}

}  // namespace

std::string short_name(const Listed& listed) { return listed.stream() + "/" + listed.path.filename().string(); }

bool is_identified(const Listed& listed) {
  if (!listed.summary) return false;
  return !listed.set_aside() || listed.summary->stream.empty() || listed.summary->stream == listed.stream();
}

RunRecord new_record(const std::vector<Listed>& listed, const RunSite& site) {
  RunRecord record{.id = unique_token(), .lineage = {.id = unique_token()}};
  for (const Listed& one : listed) {
    if (!is_identified(one) && !site.in_a_stream(one)) record.earlier_damage.push_back(short_name(one));
  }
  return record;
}

Lineage seeded_by(const Resume& resume, const Path& run_folder) {
  const Path seed = normal_path(expand_home(resume.from));
  return {.seed = seed, .seed_relative = seed.lexically_relative(normal_path(run_folder)), .seed_mode = resume.mode};
}

bool have_same_seed(const Lineage& a, const Lineage& b) {
  return a.seed_mode == b.seed_mode && (a.seed == b.seed || a.seed_relative == b.seed_relative);
}

bool descends_from(const RunRecord& record, const Lineage& seeded) {
  return have_same_seed(record.lineage, seeded) || std::ranges::any_of(record.earlier, [&](const Lineage& earlier) {
           return have_same_seed(earlier, seeded) &&
                  std::ranges::count(record.lineage.forks, earlier.branch, &Lineage::Fork::branch) > 0;
         });
}

RunRecord branched(RunRecord record, Lineage seeded, const std::optional<Manifest>& loaded,
                   const std::vector<Listed>& listed, const RunSite& site) {
  const bool is_own = loaded && record.owns(*loaded);
  History history;
  seeded.id = unique_token();
  seeded.branch = std::max(record.lineage.branch, is_own ? loaded->lineage.branch : 0) + 1;
  if (is_own && seeded.seed_mode == LoadMode::train) {
    history = history_after(*loaded, listed);
    for (const auto& [branch, step] : loaded->lineage.forks) {
      seeded.forks.push_back({branch, std::min(step, loaded->progress.step)});
    }
    seeded.forks.push_back({loaded->lineage.branch, loaded->progress.step});
  }
  leave_behind(history, record.lineage, record.history);
  if (is_own) leave_behind(history, loaded->lineage, history_after(*loaded));
  record.earlier_damage.clear();
  for (const Listed& one : listed) {
    if (!is_identified(one)) record.earlier_damage.push_back(short_name(one));
    if (!one.summary) continue;
    seeded.branch = std::max(seeded.branch, one.summary->lineage.branch + 1);
    if (record.owns(*one.summary) || site.in_a_stream(one)) {
      leave_behind(history, one.summary->lineage, history_after(*one.summary));
    }
  }
  const bool seed_is_saved = is_own && !loaded->stream.empty();
  record.seed_sequence = seed_is_saved ? loaded->sequence : 0;
  record.seed_job = seed_is_saved ? loaded->job : "";
  if (!record.lineage.seed.empty()) record.earlier.push_back(record.lineage);
  record.lineage = std::move(seeded);
  record.history = std::move(history);
  return record;
}

}  // namespace cairn
