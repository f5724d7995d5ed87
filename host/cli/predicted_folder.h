#pragma once

#include <cstdint>
#include <list>
#include <map>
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

  /// How many more bytes there are than at the start.
  struct Growth {
    int64_t now = 0;
    int64_t peak = 0;
  };

  explicit PredictedFolder(const Config& config);

  void commit(const SaveStats& saved);
  std::vector<Entry> kept() const { return {kept_.begin(), kept_.end()}; }

  std::vector<Entry> written;
  // These two have only those that are there now. One that is replaced may be renamed, and so frees no space.
  std::vector<Entry> replaced;
  std::vector<Entry> deleted;
  Growth durable_growth;
  std::map<std::string, Growth> local_growth;  ///< by stream, of one copy

 private:
  Growth& growth_of(const Path& checkpoint);
  void keep(const Entry& entry);
  /// Gives its size.
  uint64_t remove(const Path& path, std::vector<Entry>& record);

  std::list<Entry> kept_;
  std::unordered_map<std::string, std::list<Entry>::iterator> kept_by_path_;
};

}  // namespace cairn::cli
