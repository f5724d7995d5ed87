#pragma once

#include "plugin/library.h"

namespace cairn {

const cairn_host& host_table();

/// Surrounds a plugin's `create`. The call that opens a folder named by an option has no context, and learns from this
/// where to look for the storage plugin of a URL.
class CreationScope {
 public:
  explicit CreationScope(const Library& library);
  CreationScope(const CreationScope&) = delete;
  CreationScope& operator=(const CreationScope&) = delete;
  ~CreationScope();
};

}  // namespace cairn
