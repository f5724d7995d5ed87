#include "engine/dry_run.h"

#include "base/checksum.h"
#include "engine/delta_base.h"
#include "store/folder_writer.h"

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
    manifest.base = BaseReference{.hash = base->checkpoint.summary->content, .position = base->deltas + 1};
  }
  // Deltas know their base by its files, so each save gets one that no other has.
  const std::string token = unique_token();
  const Location draft = context.durable.repository->begin(stream.id, token);
  FolderWriter folder(draft.store, draft.path, 0);
  folder.write(token, "");
  manifest.files = folder.finish();

  SaveStats saved = context.durable.committer->commit(stream, draft, manifest, request.number, request.scheduled);
  saved.bytes = stored.bytes();
  return saved;
}

}  // namespace cairn
