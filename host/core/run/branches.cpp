#include "run/branches.h"

#include <algorithm>

#include "base/environment.h"

namespace cairn {

std::string short_name(const Listed& listed) { return listed.stream() + "/" + listed.path.filename().string(); }

bool is_identified(const Listed& listed) {
  if (!listed.summary) return false;
  return !listed.set_aside() || listed.summary->stream.empty() || listed.summary->stream == listed.stream();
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
                   const std::vector<Listed>& listed) {
  seeded.branch = record.lineage.branch + 1;
  record.earlier_damage.clear();
  for (const Listed& one : listed) {
    if (one.summary) seeded.branch = std::max(seeded.branch, one.summary->lineage.branch + 1);
    if (!is_identified(one)) record.earlier_damage.push_back(short_name(one));
  }
  const bool is_own = loaded && record.owns(*loaded);
  if (is_own && seeded.seed_mode == LoadMode::train) {
    for (const auto& [branch, step] : loaded->lineage.forks) {
      seeded.forks.push_back({branch, std::min(step, loaded->progress.step)});
    }
    seeded.forks.push_back({loaded->lineage.branch, loaded->progress.step});
  }
  record.seed_sequence = is_own && !loaded->stream.empty() ? loaded->sequence : 0;
  if (!record.lineage.seed.empty()) record.earlier.push_back(record.lineage);
  record.lineage = std::move(seeded);
  return record;
}

}  // namespace cairn
