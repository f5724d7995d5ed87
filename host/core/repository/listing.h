// What exists, as learnt from the manifests on disk.
#pragma once

#include <functional>
#include <optional>

#include "cairn/error.h"
#include "manifest/manifest.h"

namespace cairn {

inline constexpr std::string_view kDamagedSuffix = "damaged";

struct Listed {
  Path path;
  std::optional<Summary> summary;  ///< nothing if the manifest is damaged
  std::string damage;              ///< what is wrong with the manifest

  /// A resume found it damaged, and renamed it.
  bool set_aside() const;
  bool sound() const { return summary && !set_aside(); }
  std::string stream() const { return path.parent_path().filename(); }
  /// It has the folder and the name that a run committed it under, so it is not a copy or a conversion.
  bool in_place() const { return summary && summary->stream == stream() && summary->name == path.filename(); }
};

/// Whether a folder of this name is neither a stream nor a checkpoint.
bool is_hidden_name(const std::string& name);
/// Whether it has a number in it, as the names in a series of checkpoints do.
bool is_numbered_name(const std::string& name);

/// Is told of each entry that cannot be looked into. The listing goes on without it, unless this throws.
using OnUnreadable = std::function<void(const Path& entry, const Error& error)>;
/// Throws for all but a failure of the storage.
void warn_of_unreadable(const Path& entry, const Error& error);
/// Throws for a numbered name, since that may be the newest checkpoint, and ignores the others.
void require_numbered(const Path& entry, const Error& error);

/// The checkpoints directly in a folder, oldest first.
std::vector<Listed> list_stream(Store& store, const Path& folder, const OnUnreadable& on_unreadable = require_numbered);
/// Those in the folder and in its subfolders, oldest first.
std::vector<Listed> list_run(Store& store, const Path& folder, const OnUnreadable& on_unreadable = warn_of_unreadable);
/// Those of the run that a checkpoint is in, or else those beside it. It is among them.
std::vector<Listed> list_neighbours(Store& store, const Path& checkpoint);

/// The run folders of an experiment's trials, or of the experiments in a folder. None if `folder` is a run's own.
std::vector<Path> find_runs_below(Store& store, const Path& folder);

}  // namespace cairn
