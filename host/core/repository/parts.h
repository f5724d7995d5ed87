// What one host holds of a run's local checkpoints, to a reader who is outside the job and cannot ask the other hosts.
// A job reads them through hosts/, where a file that is missing is damage. Here it is simply on another host.
#pragma once

#include "manifest/manifest.h"
#include "manifest/run_record.h"

namespace cairn {

/// LOCAL_DIR/RUN_ID, or a copy of it.
struct HostSite {
  Path path;
  std::string host;        ///< empty if its record cannot be read
  std::string run_folder;  ///< the same

  /// "host NAME", or else "this host".
  std::string title() const { return host.empty() ? "this host" : "host " + host; }
};

bool is_host_folder(Store& store, const Path& folder);
/// The host's folder that `path` is, or that it lies at most `depth` levels within.
std::optional<HostSite> find_host_site(Store& store, const Path& path, int depth);
/// The folder that each of a run's local streams would have on this host. It need not exist.
std::map<std::string, Path> local_streams_here(const RunRecord& record);

/// What a host's folder has of one checkpoint. It may be all of it.
struct HostPart {
  HostSite site;
  std::vector<FileRecord> here;
  std::vector<std::string> absent;

  uint64_t bytes_here() const;
  size_t files_in_all() const { return here.size() + absent.size(); }
};

HostPart part_in(Store& store, HostSite site, const Path& checkpoint, const Manifest& manifest);
/// Nothing unless it is a checkpoint in a host's folder. Throws as read_manifest does.
std::optional<HostPart> find_part(Store& store, const Path& checkpoint);

/// The checkpoints that the host has prepared in a stream's folder and not yet committed, as STREAM/NAME.
std::vector<std::string> prepared_in(Store& store, const Path& stream_folder);

/// Throws a usage error for a part that lacks files.
void refuse_part(Store& store, const Path& checkpoint);
/// Throws a usage error if `path` lies in a host's folder, which only a job may change.
void refuse_to_write_in_host_folder(Store& store, const Path& path);

}  // namespace cairn
