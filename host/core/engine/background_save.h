// The part of a save that follows its snapshot: write, agree, check, commit.
#pragma once

#include <future>

#include "engine/save_context.h"
#include "save/snapshot.h"

namespace cairn {

/// What the training thread hands to the background.
struct SaveOrder {
  const Stream& stream;
  Plugin& plugin;
  const Plan& plan;
  bool complete = false;  ///< it holds all that training needs
  SaveRequest request;
  std::string token;                    ///< the same on every rank, and different for each save
  LocalState state;                     ///< only its values
  std::vector<Attachment> attachments;  ///< on rank 0
  Snapshot* snapshot = nullptr;
  std::future<void> verdict;  ///< throws if the snapshot may be torn
};

/// Commits once the verdict allows it and the plugin has shown that it can load the files. Then calls `on_commit` on
/// rank 0, with all but the times filled in. A failure throws on every rank, and the draft is removed.
/// Collective, in the background.
void write_and_commit(SaveContext& context, SaveOrder& order, const std::function<void(SaveStats)>& on_commit);

}  // namespace cairn
