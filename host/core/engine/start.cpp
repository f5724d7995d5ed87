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
  const bool is_local = any_rank(loader.group, mine && mine->is_local);
  const bool is_fallback = any_rank(loader.group, mine && mine->is_fallback);
  if (path.empty()) return std::nullopt;
  if (mine) return mine;
  return Attempt{path, weights ? LoadMode::weights : LoadMode::train, named, is_local, is_fallback};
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

Loaded load_attempt(const Loader& loader, const Attempt& attempt) {
  Loaded loaded;
  read_twice_if_damaged([&] {
    loaded = attempt.is_fallback ? load_as_fallback(loader, attempt) : loader.load(attempt.path, attempt.mode);
  });
  return loaded;
}

/// Gives nothing if a copy was at fault. The search then offers the same checkpoint again, if it has other copies.
std::optional<Loaded> load_from_hosts(const Loader& loader, LocalLane& local, const Attempt& attempt,
                                      bool is_second_try = false) {
  try {
    Loaded loaded;
    local.read(attempt.on_hosts, [&](Store& store) { loaded = load_attempt(loader.reading_from(store), attempt); });
    return loaded;
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged && error.kind() != Kind::io) throw;
    if (local.drop_bad_copies(attempt.on_hosts)) return std::nullopt;
    // Every copy can be read now, so the disk's fault has passed.
    if (error.kind() == Kind::io && !is_second_try) return load_from_hosts(loader, local, attempt, true);
    if (error.kind() == Kind::io) throw;
    fail(Kind::failed,
         "{}\nBut each host finds its files of {} as they were written, so nothing is given up. Suspect the network, "
         "the machine that read it, or its plugin. To go on from a durable checkpoint, name that in resume.from.",
         error.what(), attempt.path.string());
  }
}

std::optional<Loaded> load_from_repository(const Loader& loader, StartSearch* search, const Attempt& attempt) {
  try {
    return load_attempt(loader, attempt);
  } catch (const DamageError& error) {
    if (attempt.named) throw;
    run_on_rank_zero(loader.group, loader.timeout, [&] { search->pass_over(error); });
    return std::nullopt;
  }
}

}  // namespace

Started start_run(const Loader& loader, Committer* committer, LocalLane* local, StartSearch* search) {
  std::optional<Attempt> attempt;
  Loaded loaded;
  while ((attempt = next_attempt(loader, search))) {
    std::optional<Loaded> result =
        attempt->is_local ? load_from_hosts(loader, *local, *attempt) : load_from_repository(loader, search, *attempt);
    if (!result) continue;
    loaded = std::move(*result);
    break;
  }
  std::optional<JobState> job;
  run_on_rank_zero(loader.group, loader.timeout, [&] {
    job = search->conclude(attempt, loaded);
    if (job) committer->begin(*job);
  });
  if (local != nullptr) {
    const bool goes_on = job && search->continues() && loaded.manifest && job->goes_on_from(*loaded.manifest);
    local->begin(job, goes_on ? &*loaded.manifest : nullptr);
  }

  if (!attempt) return {};
  if (attempt->mode == LoadMode::weights) return {.start = {{}, attempt->path}, .attachments = loaded.attachments};
  const Manifest manifest = std::move(loaded.manifest).value_or(Manifest());
  return {
      {loaded.progress, attempt->path}, manifest.metrics, manifest.values, true, loaded.attachments, attempt->is_local};
}

}  // namespace cairn
