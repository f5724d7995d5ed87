#include "engine/dry_run.h"

#include "base/checksum.h"
#include "engine/delta_base.h"
#include "repository/folder/commit.h"

namespace cairn {

SaveStats pretend_to_save(SaveContext& context, const Stream& stream, const BaseChoice& choice, const Catalog& stored,
                          bool resumable, bool complete, const SaveRequest& request) {
  Manifest manifest;
  manifest.progress = request.progress;
  manifest.metrics = request.metrics;
  manifest.resumable = resumable;
  manifest.complete = complete;
  manifest.catalog = std::make_shared<Catalog>();
  if (const auto base = last_full_base(context, stream, choice, request.progress.step)) {
    manifest.base = Need{.hash = read_summary(context.store, base->path).content, .position = base->deltas + 1};
  }
  // Deltas know their base by its files, so each save gets one that no other has.
  const std::string token = unique_token();
  const Path staging = staging_path(context.dir / stream.id, token);
  context.store.make_folder(staging);
  write_text(context.store, staging / token, "");
  manifest.files = {{.name = token}};

  auto [path, pruned] = context.committer->commit_save(stream, staging, manifest, request.scheduled);
  return {.stream = stream.id,
          .step = request.progress.step,
          .path = std::move(path),
          .bytes = stored.bytes(),
          .pruned = std::move(pruned)};
}

}  // namespace cairn
