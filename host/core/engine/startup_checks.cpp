#include "engine/startup_checks.h"

#include <algorithm>

#include "base/eventually.h"
#include "base/fail.h"
#include "base/text.h"
#include "base/try_to.h"
#include "config/check_config.h"
#include "engine/compared_settings.h"
#include "group/all_ranks.h"
#include "group/stall_guard.h"
#include "repository/parts.h"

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
  const Location draft = context.durable.repository->begin(stream.id, context.token);
  const Path probe = draft.path / "probe";
  const auto tidy_up = [&] {
    if (group.leads()) try_to("tidy up", [&] { context.durable.repository->abandon(draft); });
  };
  bool seen = false;
  try {
    run_briefly_on_all_ranks(group, [&] {
      if (!group.leads()) return;
      draft.store.make_folder(draft.path);
      write_text(draft.store, probe, "");
    });
    run_briefly_on_all_ranks(group, [&] {
      // A network filesystem may take a moment to show it.
      seen = eventually(std::min(patience, context.timeout / 2), [&] { return exists(draft.store, probe); });
    });
  } catch (const Error&) {
    tidy_up();
    throw;
  }
  const bool is_any_blind = any_rank(group, !seen);
  tidy_up();
  if (!is_any_blind) return;
  const std::vector<uint64_t> sees = all_gather(group, seen ? 1 : 0);
  fail(Kind::usage,
       "rank {} does not see the same {} as rank 0. Put run.dir on a filesystem that all ranks share, or in a bucket "
       "that they reach at the same endpoint.",
       std::ranges::find(sees, 0) - sees.begin(), draft.path.parent_path().string());
}

void refuse_host_folder(Store& store, const Config& config) {
  std::map<Path, std::string> keys{{run_folder_of(config), "run.dir"}};
  for (const Stream& stream : config.streams) keys.emplace(parent_folder_of(stream, config), stream_key(stream, "dir"));
  for (const auto& [folder, key] : keys) {
    bool is_hosts = false;
    // Taking the lease explains a folder that cannot be read.
    if (failure_of([&] { is_hosts = is_host_folder(store, folder); }) || !is_hosts) continue;
    fail(Kind::usage, "{} names {}, which is one host's folder of local checkpoints. Name the run's own folder.",
         key_title(config, key), folder.string());
  }
}

}  // namespace cairn
