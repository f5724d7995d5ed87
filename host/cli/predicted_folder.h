#pragma once

#include <cstdint>
#include <list>
#include <unordered_map>
#include <vector>

#include "cairn/config.h"
#include "cairn/progress.h"
#include "store/store.h"

namespace cairn::cli {

/// The checkpoints of a run, as a dry run's saves make them come and go.
class PredictedFolder {
 public:
  struct Entry {
    Path path;
    uint64_t bytes = 0;
    bool is_new = false;
  };

  explicit PredictedFolder(const Config& config);

  void commit(const SaveStats& saved);
  std::vector<Entry> kept() const { return {kept_.begin(), kept_.end()}; }

  std::vector<Entry> written;
  // These two have only those that are there now. One that is replaced may be renamed, and so frees no space.
  std::vector<Entry> replaced;
  std::vector<Entry> deleted;
  int64_t peak_growth = 0;

 private:
  void keep(const Entry& entry);
  /// Gives its size.
  uint64_t remove(const Path& path, std::vector<Entry>& record);

  std::list<Entry> kept_;
  std::unordered_map<std::string, std::list<Entry>::iterator> kept_by_path_;
  int64_t growth_ = 0;
};

}  // namespace cairn::cli
