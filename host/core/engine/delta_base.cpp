#include "engine/delta_base.h"

#include "base/fail.h"
#include "base/log.h"
#include "group/all_ranks.h"
#include "repository/find_base.h"
#include "repository/resolve.h"

namespace cairn {
namespace {

Path base_folder(const SaveContext& context, const BaseChoice& choice) {
  if (choice.folder.empty() && context.origin.empty()) {
    fail(Kind::usage,
         "a delta needs a base, but this run's weights came from no folder. Name one in the stream's options.");
  }
  return resolve_checkpoint(context.store, choice.folder.empty() ? context.origin : choice.folder);
}

DeltaBase choose(SaveContext& context, const Stream& stream, const BaseChoice& choice, const Catalog& catalog,
                 int64_t step, const Location& draft) {
  if (choice.kind == BaseChoice::Kind::folder) {
    auto base = std::make_unique<Base>(context.store, context.plugins, base_folder(context, choice), catalog);
    // Hashed for each save, since nothing keeps a folder outside the run from changing.
    BaseReference reference = base->reference_from(draft.path, base->weights_hash());
    return {std::move(base), std::move(reference)};
  }
  const auto last = last_full_base(context, stream, choice, step);
  if (!last) return {};
  const Location files = context.durable.repository->open(last->checkpoint);
  auto base = std::make_unique<Base>(files.store, context.plugins, files.path, catalog);
  BaseReference reference = base->reference_from(draft.path, base->checkpoint().manifest().value().content);
  reference.position = last->deltas + 1;
  return {std::move(base), std::move(reference)};
}

}  // namespace

std::optional<Committer::LastFull> last_full_base(const SaveContext& context, const Stream& stream,
                                                  const BaseChoice& choice, int64_t step) {
  if (choice.kind != BaseChoice::Kind::last_full) return std::nullopt;
  auto last = context.durable.committer->last_full(stream, step);
  if (last && choice.full_every > 0 && last->deltas + 1 >= choice.full_every) last.reset();
  return last;
}

void check_base_folder(SaveContext& context, const BaseChoice& choice, const Catalog& catalog) {
  if (choice.kind != BaseChoice::Kind::folder) return;
  run_on_rank_zero(context.step_group, context.timeout, [&] {
    const Base base(context.store, context.plugins, base_folder(context, choice), catalog);
    context.durable.committer->pin(real_path_of(context.store, base.checkpoint().path()));
  });
}

DeltaBase open_base(SaveContext& context, const Stream& stream, const BaseChoice& choice, const Catalog& catalog,
                    int64_t step, const Location& draft) {
  if (choice.kind == BaseChoice::Kind::none) return {};
  Group& group = context.durable.group;
  try {
    DeltaBase delta;
    run_on_rank_zero(group, context.timeout, [&] { delta = choose(context, stream, choice, catalog, step, draft); });
    const Path path = broadcast(group, delta.reference ? delta.reference->path : "");
    run_on_all_ranks(group, context.timeout, [&](const Cancelled& /*cancelled*/) {
      if (!path.empty() && !delta.base)
        delta.base = std::make_unique<Base>(context.store, context.plugins, path, catalog);
    });
    return delta;
  } catch (const Error& error) {
    // If the error was the loss of a rank, this throws too, and the save does not go on.
    any_rank(group, false);
    if (group.leads()) log::warning("{} saves step {} in full, for want of a base: {}", stream.id, step, error.what());
    return {};
  }
}

}  // namespace cairn
