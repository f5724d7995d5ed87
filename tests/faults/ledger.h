// What Cairn has reported as committed, and the check that a folder bears it out.
#pragma once

#include <mutex>

#include "faults/stamped_state.h"
#include "repository/listing.h"
#include "store/file_system.h"

namespace cairn::test {

struct Promises {
  std::vector<Stamp> committed;  ///< oldest first
  std::vector<Stamp> abandoned;  ///< by a rollback, and so never to be pruned or replaced
  std::vector<Stamp> on_hosts;   ///< committed by a local stream, oldest first

  auto operator<=>(const Promises&) const = default;
};

/// Thread-safe.
class Ledger {
 public:
  explicit Ledger(Promises promises = {}) : promises_(std::move(promises)) {}

  void note(Stamp committed) {
    const std::scoped_lock lock(mutex_);
    promises_.committed.push_back(committed);
  }

  void note_on_hosts(Stamp committed) {
    const std::scoped_lock lock(mutex_);
    promises_.on_hosts.push_back(committed);
  }

  /// The hosts are free of their promises once the run's last state is durable.
  void note_last_state(Stamp last) {
    const std::scoped_lock lock(mutex_);
    last_state_ = last;
  }

  Promises read() const {
    const std::scoped_lock lock(mutex_);
    Promises promises = promises_;
    if (!promises.committed.empty() && promises.committed.back() == last_state_) promises.on_hosts.clear();
    return promises;
  }

 private:
  mutable std::mutex mutex_;
  Promises promises_;
  std::optional<Stamp> last_state_;
};

/// A folder of checkpoints.
struct Shelf {
  Path folder;
  int keep = 2;
  std::string damaged;  ///< the content hash of a checkpoint that the test itself has damaged
  std::function<std::vector<Listed>(Store&, const Path& folder)> list = [](Store& store, const Path& path) {
    return is_folder(store, path) ? list_stream(store, path) : std::vector<Listed>();
  };
  /// By a hash of every byte of every checkpoint, since most faults leave those as they were.
  mutable std::map<uint64_t, std::vector<Stamp>> loaded_before;

  /// Of the checkpoints that a reader sees. Throws unless each is whole, and the newest two have no file in common.
  std::vector<Stamp> stamps(FileSystem& storage) const;

  /// Throws unless each that was promised is among those, or has been replaced, or has `keep` newer ones.
  void audit(FileSystem& storage, const Promises& promises) const;
  /// Throws if there is anything hidden, such as a staging folder.
  void require_tidy(FileSystem& storage, const std::vector<Path>& spared = {}) const;
};

}  // namespace cairn::test
