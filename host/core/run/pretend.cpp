#include "run/pretend.h"

#include "base/checksum.h"
#include "checkpoint/commit.h"
#include "run/delta_base.h"

namespace cairn {

SaveStats pretend_to_save(SaveContext& context, const Stream& stream, const BaseChoice& choice, const Catalog& stored,
                          bool resumable, bool complete, const Occasion& occasion) {
  Manifest manifest;
  manifest.progress = occasion.progress;
  manifest.metrics = occasion.metrics;
  manifest.resumable = resumable;
  manifest.complete = complete;
  manifest.catalog = std::make_shared<Catalog>();
  if (const auto base = last_full_base(context, stream, choice, occasion.progress.step)) {
    manifest.base = Need{.hash = read_summary(context.storage, base->path).content, .position = base->deltas + 1};
  }
  // Deltas know their base by its files, so each save gets one that no other has.
  const std::string token = unique_token();
  const Path staging = staging_path(context.dir / stream.id, token);
  context.storage.make_folder(staging);
  write_text(context.storage, staging / token, "");
  manifest.files = {{.name = token}};

  auto [path, pruned] = context.committer->commit_save(stream, staging, manifest, occasion.scheduled);
  return {.stream = stream.id,
          .step = occasion.progress.step,
          .path = std::move(path),
          .bytes = stored.bytes(),
          .pruned = std::move(pruned)};
}

}  // namespace cairn
