// Which ranks take the copies of a checkpoint's files. Every rank works that out alike, so nobody has to be told.
#pragma once

#include "group/host_map.h"
#include "repository/hosts/replies.h"
#include "store/mirror.h"

namespace cairn {

/// Sizes are rounded, so that a few bytes more in one save do not move the copies, which could then not be shared.
uint64_t weight_of_file(uint64_t size);

struct PlannedFile {
  FileRecord file;             ///< without its checksums
  std::vector<int> receivers;  ///< ranks, each on another host
};
/// In the order of the manifest's files.
using CopyPlan = std::vector<PlannedFile>;

/// For the files of a new checkpoint. Each host takes about as many bytes as any other. A file that `earlier` has from
/// the same rank keeps its receivers, since they may have been sent it already.
CopyPlan plan_copies(const std::vector<FileRecord>& files, const HostMap& hosts, size_t copies,
                     const CopyPlan& earlier = {});

/// For the files of a checkpoint, of which only the scarce ones have receivers.
CopyPlan plan_lost_copies(const std::vector<FileRecord>& files, const std::vector<ScarceFile>& scarce,
                          const HostMap& hosts);

/// A rank's routes for the files that are worth sharing. The others are too small to gain from being sent early.
MirrorRoutes routes_of_rank(const CopyPlan& plan, int rank, uint64_t sharing_threshold);

}  // namespace cairn
