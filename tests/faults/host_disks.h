// The hosts' own disks, as folders on the one simulated Disk. A host is a letter from "a" to "f".
#pragma once

#include "faults/disk.h"
#include "faults/ledger.h"

namespace cairn::test {

inline constexpr const char* kLocalDir = "/disks/{host}/scratch";
inline constexpr const char* kLocalStream = "fast";

Disk empty_host_disks();
void wipe_host(Disk& disk, char host);
/// The host whose disk this path is on, or 0.
char host_with(const Path& path);
/// Each of them once.
std::string distinct_hosts(std::string hosts);

/// The local stream's folders on some hosts. It looks at their files itself, and shares no code with the repository.
struct HostShelves {
  Path run;  ///< the run folder, whose record has the id
  std::string hosts;
  int copies = 2;
  int keep = 2;
  /// By a hash of a checkpoint's files. Nothing for one that lacks some.
  mutable std::map<uint64_t, std::optional<Stamp>> loaded_before;

  /// Throws unless each that was promised has every file on `copies` hosts, or has `keep` newer ones that are whole.
  /// Also throws if a host shows anything damaged.
  void audit(FileSystem& storage, const Promises& promises) const;
  /// Throws if there is anything hidden, such as a prepared draft.
  void require_tidy(FileSystem& storage, const std::vector<Path>& spared = {}) const;
  std::vector<Path> prepared_drafts(FileSystem& storage) const;
};

}  // namespace cairn::test
