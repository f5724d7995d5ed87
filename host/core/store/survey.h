// All that lies in a folder: the files that can be read, and the rest, each with the reason why not.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "store/links.h"

namespace cairn {

/// A file or folder of a source that does not reach the result.
struct Omission {
  enum class Reason : uint8_t {
    hidden,
    set_aside,  ///< NAME.kept, which an overwrite left
    checkpoint,
    outside_link,  ///< or one to a hidden file
    unreadable,    ///< a broken link, a pipe, a closed folder, a name that is not UTF-8
    unexplored,    ///< too deep, or past the limit of entries
    empty_folder,
    other_weights,
    trainer_state,
    too_large,
    unused
  };

  std::string name;  ///< relative to the source; a folder's ends with "/"
  Reason reason = Reason::unused;

  bool is_folder() const { return name.ends_with('/'); }
};

struct Survey {
  std::vector<std::string> files;  ///< sorted
  std::vector<Omission> omissions;
};

/// Whether a file is accounted for already, as by a manifest.
using IsKnown = std::function<bool(const std::string& name)>;

/// Passes over known files without looking at them. Throws only if the folder itself cannot be listed.
Survey survey_folder(Store& store, const Path& folder, OutsideLinks links, const IsKnown& is_known = {});

/// Logs one warning, with a line for each reason and its remedy, if there are any omissions.
void warn_of_omissions(const Path& source, const std::vector<Omission>& omissions);

}  // namespace cairn
