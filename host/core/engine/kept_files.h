#pragma once

#include <functional>
#include <mutex>

#include "repository/repository.h"

namespace cairn {

/// The caller's own files in the run folder: see Checkpointer::keep_file. Thread-safe.
class KeptFiles {
 public:
  explicit KeptFiles(const Config& config) : config_(config) {}

  /// Throws a usage error for a name that Cairn may need. Giving a name again replaces its function.
  void add(const std::string& name, std::function<std::string()> contents);
  /// Writes those that have changed, in the order in which they were added.
  void write(Repository& repository);

 private:
  struct File {
    std::string name;
    std::function<std::string()> contents;
    std::optional<uint64_t> written;  ///< the checksum
  };

  const Config& config_;
  std::mutex mutex_;
  std::vector<File> files_;
};

}  // namespace cairn
