#include "engine/start.h"

#include <utility>

#include "base/fail.h"
#include "group/all_ranks.h"
#include "manifest/verify.h"

namespace cairn {
namespace {

using Attempt = StartSearch::Attempt;

std::optional<Attempt> next_attempt(const Loader& loader, StartSearch* search) {
  std::optional<Attempt> mine;
  run_on_rank_zero(loader.group, loader.timeout, [&] { mine = search->next(); });
  const Path path = broadcast(loader.group, mine ? mine->path : Path());
  const bool weights = any_rank(loader.group, mine && mine->mode == LoadMode::weights);
  const bool named = any_rank(loader.group, mine && mine->named);
  if (path.empty()) return std::nullopt;
  return Attempt{path, weights ? LoadMode::weights : LoadMode::train, named};
}

/// A damaged checkpoint has filled some tensors, and a partial load after it might leave those as they are.
Loaded load_as_fallback(Loader loader, const Attempt& attempt) {
  const bool partial = std::exchange(loader.partial, false);
  try {
    return loader.load(attempt.path, attempt.mode);
  } catch (const Error& error) {
    if (error.kind() != Kind::mismatch || !partial) throw;
    fail(Kind::failed, "{} fits only in part, and a damaged checkpoint may have filled the rest. Start the run again.",
         attempt.path.string());
  }
}

}  // namespace

Started start_run(const Loader& loader, Committer* committer, StartSearch* search) {
  std::optional<Attempt> attempt;
  Loaded loaded;
  for (bool fell_back = false; (attempt = next_attempt(loader, search)); fell_back = true) {
    try {
      read_twice_if_damaged(
          [&] { loaded = fell_back ? load_as_fallback(loader, *attempt) : loader.load(attempt->path, attempt->mode); });
      break;
    } catch (const DamageError& error) {
      if (attempt->named) throw;
      run_on_rank_zero(loader.group, loader.timeout, [&] { search->pass_over(error); });
    }
  }
  run_on_rank_zero(loader.group, loader.timeout, [&] {
    if (auto job = search->conclude(attempt, loaded)) committer->begin(std::move(*job));
  });

  if (!attempt) return {};
  if (attempt->mode == LoadMode::weights) return {.start = {{}, attempt->path}, .attachments = loaded.attachments};
  const Manifest manifest = std::move(loaded.manifest).value_or(Manifest());
  return {{loaded.progress, attempt->path}, manifest.metrics, manifest.values, true, loaded.attachments};
}

}  // namespace cairn
