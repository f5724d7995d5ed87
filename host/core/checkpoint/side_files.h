// What a source has besides its tensors: the files that go along with them, and those that are left out.
#pragma once

#include "checkpoint/checkpoint.h"

namespace cairn {

/// A file that goes along with a model.
struct SideFile {
  std::string model;
  std::string name;       ///< as an attachment
  std::string file;       ///< within the source
  bool is_added = false;  ///< it lies beside a manifest that does not list it
};

/// The host's attachments or else the plugin's, and the side files that were added to an export.
std::vector<SideFile> side_files_of(const Checkpoint& source);

/// The files beside a manifest that it does not list, but for those that could be taken for its weights.
std::vector<std::string> added_files(const Checkpoint& source);

/// What the next checkpoint gets. A file with no checksum is left out if it cannot or may not be read, or is past the
/// limits, and `omissions_of` then has it. `models` are those that a run loads: the recorded files of others are not
/// read, and the name that the weights had is not passed on.
std::vector<Attachment> read_side_files(const Checkpoint& source,
                                        const std::optional<std::set<std::string>>& models = std::nullopt);

/// Verifies the side files that the manifest lists. Throws Kind::damaged, with the way to accept an edit.
void require_unchanged_side_files(const Checkpoint& source);

/// All in the source's folder that has not been used so far, so ask once its tensors and side files have been read.
std::vector<Omission> omissions_of(const Checkpoint& source);

}  // namespace cairn
