// What a path that a user names stands for, to a reader who has no config.
#pragma once

#include "policy/current_line.h"
#include "repository/listing.h"
#include "store/source_path.h"

namespace cairn {

struct RunView {
  RunSite site;
  std::optional<RunRecord> record;
  Line line;

  /// For a checkpoint whose manifest is sound.
  Relation relation(const Listed& one) const {
    return record ? relation_of(one, *record, line, site) : Relation::foreign;
  }
};

/// Of a run folder or one of its streams, which holds `listed`.
RunView view_run(Store& store, const Path& folder, const std::vector<Listed>& listed);

/// The folder that a user means by `path`, with links resolved: itself, or the newest checkpoint in it
/// if it is a stream's. A file, and a path with #PART, are given as they are. Throws a usage error if there is nothing
/// there, or only one host's part of a local checkpoint.
Path resolve_checkpoint(Store& store, const Path& path);
/// The same, but it gives a part too.
Path resolve_checkpoint_or_part(Store& store, const Path& path);
/// Throws a usage error that says where to look, if `path` would lie in a local stream, were that in its run folder.
void refuse_local_stream_in_run_folder(Store& store, const Path& path);

/// Throws a usage error for a file that a manifest lists, and for a #PART of a checkpoint.
void refuse_piece_of_checkpoint(Store& store, const SourcePath& source);

/// The real path that the alias `best` in a stream's folder leads to, or an empty one.
Path best_in_stream(Store& store, const Path& stream);

/// A lineage that has nothing but the origin which `resume.from` names.
Lineage named_origin(const Resume& resume, const Path& run_folder);
/// The checkpoint that a branch began from: where it was, or where it is if it has moved along with the run folder.
std::optional<Path> find_origin(Store& store, const Lineage& branch, const Path& run_folder);

}  // namespace cairn
