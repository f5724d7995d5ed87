// cairn-host.json: shows that a folder holds one host's part of a run's local checkpoints.
#pragma once

#include <optional>

#include "store/store.h"

namespace cairn {

inline constexpr std::string_view kHostRecordName = "cairn-host.json";

struct HostRecord {
  std::string host;        ///< its name when a job last started here
  std::string run_folder;  ///< that job's run.dir
  std::string token;       ///< differs from job to job
};

/// Nothing if the folder has none. Throws Kind::damaged.
std::optional<HostRecord> read_host_record(Store& store, const Path& folder);
std::string encode_host_record(const HostRecord& record);

}  // namespace cairn
