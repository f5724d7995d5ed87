#include "run/start.h"

#include <algorithm>
#include <thread>

#include "base/clock.h"
#include "base/fail.h"
#include "checkpoint/commit.h"
#include "checkpoint/verify.h"
#include "group/together.h"

namespace cairn {
namespace {

using Attempt = StartChoice::Attempt;

std::optional<Attempt> next_attempt(const Loader& loader, StartChoice* choice) {
  std::optional<Attempt> mine;
  on_leader(loader.group, loader.timeout, [&] { mine = choice->next(); });
  const Path path = broadcast(loader.group, mine ? mine->path : Path());
  const bool weights = any_rank(loader.group, mine && mine->mode == LoadMode::weights);
  const bool named = any_rank(loader.group, mine && mine->named);
  if (path.empty()) return std::nullopt;
  return Attempt{path, weights ? LoadMode::weights : LoadMode::train, named};
}

}  // namespace

void check_shared_folder(Group& group, Storage& storage, const Path& folder, const std::string& token,
                         double patience) {
  if (group.size() == 1) return;
  const Path mark = staging_path(folder, token);
  together(group, [&] {
    if (group.leads()) storage.make_folder(mark);
  });
  bool seen = false;
  together(group, [&] {
    // A network filesystem may take a moment to show it.
    for (const double start = steady_seconds(); !exists(storage, mark) && steady_seconds() - start < patience;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    seen = exists(storage, mark);
  });
  const std::vector<uint64_t> sees = all_gather(group, seen ? 1 : 0);
  if (group.leads()) abandon(storage, mark);
  if (const auto blind = std::ranges::find(sees, 0); blind != sees.end()) {
    fail(Kind::usage, "rank {} does not see the same {} as rank 0. Put run.dir on a filesystem that all ranks share.",
         blind - sees.begin(), folder.string());
  }
}

Started start_run(const Loader& loader, RunFolder* folder, StartChoice* choice) {
  std::optional<Attempt> attempt;
  Loaded loaded;
  while ((attempt = next_attempt(loader, choice))) {
    try {
      read_twice_if_damaged([&] { loaded = loader.load(attempt->path, attempt->mode); });
      break;
    } catch (const Error& error) {
      if (error.kind() != Kind::damaged || attempt->named) throw;
      on_leader(loader.group, loader.timeout, [&] { folder->set_aside_damaged(attempt->path, error.what()); });
    }
  }
  on_leader(loader.group, loader.timeout, [&] { choice->settle(attempt, loaded.manifest); });

  if (!attempt) return {};
  if (attempt->mode == LoadMode::weights) return {.start = {{}, attempt->path}, .attachments = loaded.attachments};
  const Manifest& manifest = loaded.manifest.value();
  return {{manifest.progress, attempt->path}, manifest.metrics, manifest.values, true, loaded.attachments};
}

}  // namespace cairn
