// How a run's record changes when the run starts from a named checkpoint, its seed.
#pragma once

#include "policy/current_line.h"

namespace cairn {

/// "STREAM/NAME".
std::string short_name(const Listed& listed);
/// Whether the manifest says what the folder was. Another stream's may have taken its place.
bool is_identified(const Listed& listed);

/// The record of a run that has never started, in a folder that holds `listed`.
RunRecord new_record(const std::vector<Listed>& listed, const RunSite& site);

/// A lineage that has nothing but the seed which `resume` names.
Lineage seeded_by(const Resume& resume, const Path& run_folder);
/// Either spelling of the path will do, so that the run folder can move with its seed or without it.
bool have_same_seed(const Lineage& a, const Lineage& b);
/// Whether the current branch, or one that it forks from, began with the seed of `seeded`.
bool descends_from(const RunRecord& record, const Lineage& seeded);

/// The record once a new branch has begun, in a folder that holds `listed`. `loaded` is the seed's manifest.
RunRecord branched(RunRecord record, Lineage seeded, const std::optional<Manifest>& loaded,
                   const std::vector<Listed>& listed, const RunSite& site);

}  // namespace cairn
