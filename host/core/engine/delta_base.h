// Which base a stream's save stores differences from.
#pragma once

#include "checkpoint/base.h"
#include "engine/save_context.h"

namespace cairn {

struct DeltaBase {
  std::unique_ptr<Base> base;              ///< null for a full save
  std::optional<BaseReference> reference;  ///< on rank 0
};

/// Throws a usage error unless the folder that `choice` names, if it names one, can be a base. Keeps that
/// folder from being pruned. Collective, on the training thread.
void check_base_folder(SaveContext& context, const BaseChoice& choice, const Catalog& catalog);

/// The stream's own full checkpoint that its save of `step` is a delta of, if it is to be one. On rank 0.
std::optional<Committer::LastFull> last_full_base(const SaveContext& context, const Stream& stream,
                                                  const BaseChoice& choice, int64_t step);

/// Gives no base, with a warning, if the one that is due cannot be opened. Collective, in the background.
DeltaBase open_base(SaveContext& context, const Stream& stream, const BaseChoice& choice, const Catalog& catalog,
                    int64_t step, const Location& draft);

}  // namespace cairn
