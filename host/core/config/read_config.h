#pragma once

#include <string>
#include <vector>

#include "cairn/config.h"
#include "config/table.h"

namespace cairn {

/// The top-level tables that read_config reads.
inline const std::vector<std::string> kConfigTables{"run", "plugins", "resume", "checkpoint"};

/// Checks keys, types and ranges. What depends on several keys is left to check_config, which a config
/// made in code goes through too.
Config read_config(const Table& root, SaveMode default_mode);

/// What Config::load does with the file that it has read.
Config read_library_config(const Table& root);

}  // namespace cairn
