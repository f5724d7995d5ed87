#pragma once

#include <memory>

#include "cairn/ranks.h"
#include "group/group.h"

namespace cairn {

/// A Gloo group of `ranks` for the core's use, or Alone if there is one rank. Collective.
std::unique_ptr<Group> connect_group(const Ranks& ranks, const std::string& name, double timeout);

}  // namespace cairn
