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
  std::vector<std::pair<std::string, uint64_t>> files;  ///< names and sizes, sorted as in the manifest
};

/// One checkpoint, across the hosts.
struct Spread {
  Listed listed;
  std::string commit;                              ///< empty if its manifest is damaged
  std::shared_ptr<const SharedManifest> manifest;  ///< null then
  std::vector<Holders> holders;                    ///< for each of its files
  int hosts_with_manifest = 0;

  /// The files that no host has.
  std::vector<std::string> missing_files() const;
  bool is_whole() const;
};

/// With its manifest, which must be sound, and the holders of its files.
Order order_about(Order::Type type, const Spread& checkpoint);

/// Gives the manifest of a part that this host has reported, or null if that turns out to be damaged.
using FetchManifest = std::function<std::shared_ptr<const SharedManifest>(int host, const Part& part)>;
using FolderOfStream = std::function<Path(const std::string& stream)>;

/// Oldest first. Parts whose manifests are damaged make a checkpoint of their own, but their files count as copies of
/// the sound one that has their name.
std::vector<Spread> join_parts(const std::vector<Reply>& reports, const FetchManifest& fetch,
                               const FolderOfStream& folder_of);

/// The hosts that must get each file of a new checkpoint. Each takes about as many bytes as any other.
std::vector<Holders> place_first_copies(const Spread& checkpoint, size_t copies, int hosts);
/// The same for one that has lost copies. Those go to the hosts that have the least of it.
std::vector<Holders> place_lost_copies(const Spread& checkpoint, size_t copies, int hosts);

}  // namespace cairn
