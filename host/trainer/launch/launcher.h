// Starts and watches the ranks of `cairn train --nproc`.
#pragma once

#include <string>
#include <vector>

namespace cairn::trainer {

/// Runs this program with `arguments` as `world_size` ranks, which talk over loopback and die with the
/// caller. Gives their exit status, or that of the one that failed. A rank that is still there `timeout`
/// seconds after another has finished is killed. The caller must have one thread.
int launch(const std::vector<std::string>& arguments, int world_size, double timeout);

/// Whether launch() started this process.
bool is_launched();

/// Ranks start with SIGTERM, SIGINT and SIGUSR1 blocked, so that an early one waits instead of killing
/// them. A rank calls this once it can handle them.
void unblock_stop_signals();

}  // namespace cairn::trainer
