#pragma once

#include "base/warn_once.h"
#include "policy/start.h"
#include "repository/hosts/hosts_repository.h"

namespace cairn {

/// Says why a job does not start from each local checkpoint that is newer than its `source`. Throws if it would start
/// over for want of their files, since the hosts that have those may yet come back.
void account_for_passed_over(const HostsRepository& hosts, const RunRecord& record, const Source& source,
                             WarnOnce& warn_once);

}  // namespace cairn
