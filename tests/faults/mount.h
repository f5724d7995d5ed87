// A Disk behind the FileSystem interface, with a say in what becomes of each call.
#pragma once

#include <functional>
#include <mutex>
#include <set>

#include "faults/disk.h"
#include "store/file_system.h"

namespace cairn::test {

struct Call {
  int rank;
  std::string_view operation;  ///< the name of the function of FileSystem or File
  const Path& path;            ///< for a rename, the new name

  bool is_sync() const { return operation.starts_with("sync"); }
  bool takes_space() const;
  bool changes_disk() const { return takes_space() || is_sync() || operation == "rename" || operation == "remove"; }
};

enum class Fate : uint8_t {
  done,
  refused,  ///< fails, and has no effect
  /// Fails having had an effect: a write is half done, a sync has dropped its data, and any other change has
  /// been made. A read does not fail, but gives a wrong byte.
  botched,
  skipped  ///< claims success, and does nothing
};

/// What the message of every failure that a Fate brings about has in it.
inline constexpr std::string_view kInjected = "injected fault";

/// Far below a real disk's, so that the sweeps can share files and still be quick.
inline constexpr uint64_t kSharingThreshold = 4000;

class Mount {
 public:
  /// Called for one call at a time, before the call, and may look at disk().
  using Judge = std::function<Fate(const Call&)>;

  explicit Mount(Disk disk, Judge judge = {}) : disk_(std::move(disk)), judge_(std::move(judge)) {}

  /// The disk as one rank sees it.
  FileSystem& storage(int rank = 0);
  /// For the judge, or for when no rank is running.
  Disk& disk() { return disk_; }

 private:
  class View;
  class OpenFile;

  /// `effect` is told whether the call is botched.
  void serve(const Call& call, const std::function<void(bool)>& effect);

  std::mutex mutex_;
  Disk disk_;
  Judge judge_;
  std::set<Disk::Id> locked_;
  std::map<int, std::unique_ptr<FileSystem>> views_;
};

}  // namespace cairn::test
