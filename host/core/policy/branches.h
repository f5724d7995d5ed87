// How a run's record changes when the run starts from a named checkpoint, the
// origin of a new branch.
#pragma once

#include "policy/current_line.h"

namespace cairn {

/// Whether the manifest says what the folder was. Another stream's may have taken its place.
bool is_identified(const Listed& listed);

/// The record of a run that has never started, in a folder that holds `listed`.
RunRecord new_record(std::string run_id, std::string branch_id, const std::vector<Listed>& listed, const RunSite& site);

/// Either spelling of the path will do, so that the run folder can move with its origin or without it.
bool have_same_origin(const Lineage& a, const Lineage& b);
/// Whether the current branch, or one that it forks from, began with the origin of `named`.
bool descends_from(const RunRecord& record, const Lineage& named);

/// The record once a new branch has begun, in a folder that holds `listed`. `named` has the branch's id
/// and origin. `loaded` describes that origin, and is null for a folder from elsewhere.
RunRecord branched(RunRecord record, Lineage named, const Summary* loaded, const std::vector<Listed>& listed,
                   const RunSite& site);

}  // namespace cairn
