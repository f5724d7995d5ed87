#pragma once

#include <map>
#include <set>

#include "group/group.h"
#include "repository/hosts/replies.h"

namespace cairn {

/// Which hosts have each file of a checkpoint. No rank is told all of that: each keeps the entries of a few files, and
/// the others ask it. Files are known by their indexes in the manifest.
class FileDirectory {
 public:
  /// One of a host's ranks gives the files that it has, and the others none. Collective.
  FileDirectory(Group& group, size_t file_count, int host, const std::vector<uint32_t>& ranks_on_host,
                const std::vector<size_t>& files_of_host);

  /// The rank that has a file's entry.
  int keeper_of(size_t file) const { return static_cast<int>(file % ranks_); }
  /// This rank's. Each has its hosts in rising order.
  const std::map<size_t, Holders>& entries() const { return entries_; }
  bool is_on_this_host(size_t file) const { return on_this_host_.contains(file); }

 private:
  size_t ranks_;
  std::map<size_t, Holders> entries_;
  std::set<size_t> on_this_host_;
};

/// This rank's reply to the order of that name, if each file should have `copies`.
Reply count_copies(const FileDirectory& directory, size_t copies);

}  // namespace cairn
