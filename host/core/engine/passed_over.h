#pragma once

#include "base/warn_once.h"
#include "policy/start.h"
#include "repository/hosts/hosts_repository.h"

namespace cairn {

/// Says why a job does not start from each local checkpoint that is newer than its `source`. Throws if it would start
/// over for want of their files, since the hosts that have those may yet come back.
void account_for_passed_over(const HostsRepository& hosts, const RunRecord& record, const Source& source,
                             WarnOnce& warn_once);

/// For a job with resume.from = "none". Throws, unless run.overwrite is set, if the run that it would replace has local
/// streams: their checkpoints may be all that it has, and no later job would find them.
void account_for_earlier_run(Repository& repository, const Config& config);

/// Warns of each local stream that the record has, and that the config has dropped or moved. Throws if the job would
/// start over without it.
void account_for_folders_left(const StartFacts& facts, const RunRecord& record, const Source& source,
                              WarnOnce& warn_once);

}  // namespace cairn
