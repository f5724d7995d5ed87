// Finding the settings that ranks do not have alike.
#pragma once

#include <string>
#include <vector>

#include "group/group.h"

namespace cairn {

struct NamedSetting {
  std::string key;
  std::string value;
};

/// A line for each key whose value differs, in rank 0's order: "KEY is 1 on ranks 0-2, but 2 on rank 3". A key that
/// some rank lacks is left out, so another key must show why it does. The same on every rank. Collective.
std::vector<std::string> find_disagreements(Group& group, const std::vector<NamedSetting>& mine);

}  // namespace cairn
