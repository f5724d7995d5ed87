// Finding checkpoints by their manifests. This only reads, so it serves any Store, and needs no lease.
#pragma once

#include <functional>

#include "cairn/error.h"
#include "manifest/listed.h"
#include "manifest/manifest.h"

namespace cairn {

/// Is told of each entry that cannot be looked into. The listing goes on without it, unless this throws.
using OnUnreadable = std::function<void(const Path& entry, const Error& error)>;
/// Warns of a failure of the store, and throws any other error.
void warn_of_unreadable(const Path& entry, const Error& error);
/// Throws for a numbered name, since that may be the newest checkpoint, and ignores the others.
void require_numbered(const Path& entry, const Error& error);

/// Gives the names in a folder that are to be looked at, sorted.
using NamesIn = std::function<std::vector<std::string>(const Path& folder)>;
/// Does what read_summary does. A caller that wants more of each manifest takes it here, and saves reading it again.
/// It may be called from several threads at once.
using ReadSummary = std::function<Summary(Store& store, const Path& checkpoint)>;

/// The checkpoints directly in a folder, oldest first.
std::vector<Listed> list_stream(Store& store, const Path& folder, const OnUnreadable& on_unreadable = require_numbered);
/// Those in the folder and in its subfolders, oldest first. Without `names_in`, it looks at every name.
std::vector<Listed> list_run(Store& store, const Path& folder, const OnUnreadable& on_unreadable = warn_of_unreadable,
                             const NamesIn& names_in = {}, const ReadSummary& read = read_summary);

struct SizedListing {
  std::vector<Listed> listed;
  /// For each, the bytes of its tensors before compression. Nothing if its manifest is damaged.
  std::vector<std::optional<uint64_t>> tensor_bytes;
};
/// What list_run gives, and the sizes from the same read of each manifest.
SizedListing list_run_with_sizes(Store& store, const Path& folder);

/// Those of the run that a checkpoint is in, or else those beside it. It is among them.
std::vector<Listed> list_neighbours(Store& store, const Path& checkpoint);

/// Fills in the summary of the checkpoint at `listed.path`, or else the damage.
void read_listed_summary(Store& store, Listed& listed, const ReadSummary& read = read_summary);
/// The same, and its mark.
void read_listed(Store& store, Listed& listed, const ReadSummary& read = read_summary);

/// The order of every listing.
bool is_older(const Listed& a, const Listed& b);
/// These keep a listing up to date. They are quick for checkpoints near its end, which is where a run changes.
void insert_listed(std::vector<Listed>& listing, Listed one);
void erase_listed(std::vector<Listed>& listing, const Path& path);

/// The run folders of an experiment's trials, or of the experiments in a folder, and the hosts' folders of runs. None
/// if `folder` is a run's own.
std::vector<Path> find_runs_below(Store& store, const Path& folder);

FolderId identify_folder(Store& store, const Path& folder);

}  // namespace cairn
