#pragma once

#include "repository/kinds.h"

namespace cairn::test {

/// The hosts' own disks, with a job whose ranks are threads. `host_of_rank` has a letter for each rank, from "a" on.
RepositoryKind hosts_kind(const std::string& host_of_rank, int copies);

}  // namespace cairn::test
