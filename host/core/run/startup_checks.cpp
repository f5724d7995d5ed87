#include "run/startup_checks.h"

#include <algorithm>

#include "base/eventually.h"
#include "base/fail.h"
#include "base/text.h"
#include "checkpoint/commit.h"
#include "group/stall_guard.h"
#include "group/together.h"

namespace cairn {

void check_same_config(Group& group, const Config& config, const Mesh& mesh) {
  std::string outline = format_shape({mesh.data, mesh.tensor, mesh.pipeline, mesh.sharding, config.dir.empty()});
  for (const Stream& stream : config.streams) {
    outline += fmt::format("{} {} {} {} {} {};", stream.id, stream.plugin, static_cast<int>(stream.mode),
                           join(stream.models), stream.staging_limit, static_cast<int>(stream.on_error));
  }
  if (same_everywhere(group, outline)) return;
  fail(Kind::usage, "the ranks have different streams or meshes. Give them all the same config.");
}

void check_shared_folder(const SaveContext& context, const Stream& stream, double patience) {
  Group& group = context.step_group;
  if (group.size() == 1) return;
  // Longer than the timeout, so that a rank which only waits for a stuck one gives up first, and names it.
  const StallGuard guard(2 * context.timeout);
  const Path folder = context.dir / stream.id;
  const Path mark = staging_path(folder, context.token);
  together(group, [&] {
    if (group.leads()) context.storage.make_folder(mark);
  });
  bool seen = false;
  together(group, [&] {
    // A network filesystem may take a moment to show it.
    seen = eventually(std::min(patience, context.timeout / 2), [&] { return exists(context.storage, mark); });
  });
  const std::vector<uint64_t> sees = all_gather(group, seen ? 1 : 0);
  if (group.leads()) abandon(context.storage, mark);
  if (const auto blind = std::ranges::find(sees, 0); blind != sees.end()) {
    fail(Kind::usage, "rank {} does not see the same {} as rank 0. Put run.dir on a filesystem that all ranks share.",
         blind - sees.begin(), folder.string());
  }
}

}  // namespace cairn
