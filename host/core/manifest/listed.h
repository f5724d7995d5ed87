// A checkpoint as a listing shows it: where it lies, and what its manifest says.
#pragma once

#include <memory>

#include "config/names.h"
#include "manifest/summary.h"

namespace cairn {

struct Listed {
  Path path;                               ///< to open it by, and to show to the user
  Path real_path;                          ///< the same, absolute and with links resolved
  bool in_subfolder = false;               ///< it is not directly in the folder that was listed
  std::shared_ptr<const Summary> summary;  ///< null if the manifest is damaged
  std::string damage;                      ///< what is wrong with the manifest
  std::string mark;                        ///< if it is set aside by a file in it, and not by its name

  std::string stream() const { return path.parent_path().filename(); }
  std::string name() const { return path.filename(); }
  /// "STREAM/NAME".
  std::string short_name() const { return stream() + "/" + name(); }

  bool is_marked_damaged() const {
    if (mark == kDamagedMark) return true;
    return name().find("." + std::string(kDamagedMark)) != std::string::npos && (!summary || summary->name != name());
  }
  bool sound() const { return summary && !is_marked_damaged(); }
  /// It has the folder and the name that a run committed it under, and no mark. So it is no copy or conversion.
  bool in_place() const { return summary && mark.empty() && summary->stream == stream() && summary->name == name(); }
};

/// What has a name in a stream, or would have it.
struct Occupant {
  enum class Type : uint8_t {
    nothing,
    checkpoint,       ///< whose manifest may be damaged
    write_protected,  ///< whatever it is, it may not be moved
    other             ///< such as a folder of the user's
  };

  Type type = Type::nothing;
  Listed listed;  ///< always has the paths
};

}  // namespace cairn
