#pragma once

#include <map>
#include <mutex>

#include "store/store.h"

namespace cairn {

/// Holds small files in memory. Its keys are flat, as a bucket's are: it has no real folders, and no links.
class MemoryStore final : public Store {
 public:
  std::unique_ptr<File> create(const Path& path, Access access) override;
  std::unique_ptr<File> open(const Path& path, Access access) override;
  Status status(const Path& path, Links links) override;
  std::vector<std::string> list(const Path& folder) override;
  void remove(const Path& path) override;
  bool share(const Path& from, const Path& to) override;
  void put(const Path& path, std::string_view text) override;
  bool put_if_absent(const Path& path, std::string_view text) override;
  bool put_if_unchanged(const Path& path, std::string_view expected, std::string_view text) override;

 private:
  using Contents = std::shared_ptr<std::string>;

  Contents contents_of(const Path& path) const;

  std::mutex mutex_;  ///< also for the contents
  std::map<std::string, Contents> files_;
};

}  // namespace cairn
