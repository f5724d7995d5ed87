#include "predicted_folder.h"

#include <algorithm>

#include "repository/listing.h"

namespace cairn::cli {

PredictedFolder::PredictedFolder(const Path& run_folder) {
  Store& store = Store::local();
  if (!is_folder(store, run_folder)) return;
  for (const Listed& one : list_run(store, run_folder)) {
    keep({one.path, one.summary ? one.summary->bytes : 0});
  }
}

void PredictedFolder::commit(const SaveStats& saved) {
  growth_ += static_cast<int64_t>(saved.bytes);
  peak_growth = std::max(peak_growth, growth_);
  remove(saved.path, replaced);
  for (const Path& path : saved.pruned) growth_ -= static_cast<int64_t>(remove(path, deleted));
  written.push_back({saved.path, saved.bytes, true});
  keep(written.back());
}

void PredictedFolder::keep(const Entry& entry) { kept_by_path_[entry.path] = kept_.insert(kept_.end(), entry); }

uint64_t PredictedFolder::remove(const Path& path, std::vector<Entry>& record) {
  const auto found = kept_by_path_.extract(path);
  if (found.empty()) return 0;
  const auto entry = found.mapped();
  const uint64_t bytes = entry->bytes;
  if (!entry->is_new) record.push_back(*entry);
  kept_.erase(entry);
  return bytes;
}

}  // namespace cairn::cli
