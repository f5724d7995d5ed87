// What the hosts of a job hold between them, put together from their reports.
#pragma once

#include <functional>

#include "repository/hosts/orders.h"

namespace cairn {

/// A manifest as the hosts have it, and what rank 0 needs of it.
struct SharedManifest {
  explicit SharedManifest(const Manifest& manifest, std::string encoded);

  std::string text;
  std::shared_ptr<const Summary> summary;
  FileSizes files;  ///< sorted as in the manifest
};

/// One checkpoint, across the hosts.
struct Spread {
  Listed listed;
  std::string commit;                              ///< empty if its manifest is damaged
  std::shared_ptr<const SharedManifest> manifest;  ///< null then
  int hosts_with_manifest = 0;
  /// Those of the parts whose files count as its own. Empty until the hosts have reported it.
  std::vector<std::string> commits;
  uint64_t fingerprint = 0;  ///< of those parts
  uint64_t copies = 0;       ///< of all its files
  std::vector<ScarceFile> scarce;

  /// The files that no host has.
  std::vector<std::string> missing_files() const;
  bool is_whole() const;
};

/// With its manifest, which must be sound, and what the hosts need to find its files.
Order order_about(Order::Type type, const Spread& checkpoint);

struct FetchedManifest {
  std::shared_ptr<const SharedManifest> manifest;  ///< null if it has turned out to be damaged on every host
  int hosts_without = 0;                           ///< on how many it has
};
using FetchManifest = std::function<FetchedManifest(const Part& part)>;
using FolderOfStream = std::function<Path(const std::string& stream)>;

/// Oldest first, and with their copies not yet counted. Parts whose manifests are damaged make a checkpoint of their
/// own, but their files count as copies of the sound one that has their name.
std::vector<Spread> join_parts(const std::vector<Part>& parts, const FetchManifest& fetch,
                               const FolderOfStream& folder_of);

/// How many hosts place_lost_copies() may want to choose among.
size_t hosts_for_lost_copies(const Spread& checkpoint, size_t copies);
/// Gives the scarce files with their receivers, which are the hosts that have the least of the checkpoint. `loads` has
/// the lightest hosts.
std::vector<ScarceFile> place_lost_copies(const Spread& checkpoint, size_t copies,
                                          const std::vector<std::pair<uint64_t, int>>& loads, int hosts);

}  // namespace cairn
