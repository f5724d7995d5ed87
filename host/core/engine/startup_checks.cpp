#include "engine/startup_checks.h"

#include <algorithm>

#include "base/eventually.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/compared_settings.h"
#include "group/all_ranks.h"
#include "group/stall_guard.h"
#include "repository/folder/commit.h"

namespace cairn {

void check_same_config(const SaveContext& context, const Config& config) {
  Group& group = context.step_group;
  const std::vector<std::string> conflicts =
      find_disagreements(group, settings_for_all_ranks(config, context.mesh, context.plugins));
  if (!conflicts.empty()) {
    fail(Kind::usage, "the ranks disagree. Give them all the same config, plugins and version of Cairn.\n{}",
         join(conflicts, "\n"));
  }
  for (const std::string& difference : find_disagreements(group, settings_for_rank_zero(config))) {
    if (group.leads()) log::warning("{}. The run goes by rank 0's.", difference);
  }
}

void check_shared_folder(const SaveContext& context, const Stream& stream, double patience) {
  Group& group = context.step_group;
  if (group.size() == 1) return;
  // Longer than the timeout, so that a rank which only waits for a stuck one gives up first, and names it.
  const StallGuard guard(2 * context.timeout);
  const Path folder = context.dir / stream.id;
  const Path mark = staging_path(folder, context.token);
  run_briefly_on_all_ranks(group, [&] {
    if (group.leads()) context.store.make_folder(mark);
  });
  bool seen = false;
  run_briefly_on_all_ranks(group, [&] {
    // A network filesystem may take a moment to show it.
    seen = eventually(std::min(patience, context.timeout / 2), [&] { return exists(context.store, mark); });
  });
  const std::vector<uint64_t> sees = all_gather(group, seen ? 1 : 0);
  if (group.leads()) abandon(context.store, mark);
  if (const auto blind = std::ranges::find(sees, 0); blind != sees.end()) {
    fail(Kind::usage, "rank {} does not see the same {} as rank 0. Put run.dir on a filesystem that all ranks share.",
         blind - sees.begin(), folder.string());
  }
}

}  // namespace cairn
