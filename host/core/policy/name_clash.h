// What a save does when something has the name that it wants.
#pragma once

#include "policy/job.h"

namespace cairn {

struct NameDecision {
  enum class Action : uint8_t {
    take,       ///< the name is free
    replace,    ///< the save supersedes the checkpoint that is there
    set_aside,  ///< what is there is kept under a mark, and the save takes the name
    give_way    ///< what is there stays, and the save needs another name
  };

  Action action = Action::take;
  // These two are for `set_aside`.
  std::string mark;
  std::string_view reason;  ///< completes "NAME was ..."
};

struct NewSave {
  const Summary& summary;
  bool is_scheduled = false;
  bool may_overwrite = false;  ///< `run.overwrite`
};

NameDecision decide_name(const Occupant& occupant, const NewSave& save, const JobState& job, const RunSite& site);

}  // namespace cairn
