// Where a bucket is and how to speak to it, from the variables and files that the AWS tools read.
#pragma once

#include <cstdint>
#include <string>

namespace cairn::plugin::s3 {

struct Settings {
  std::string bucket;
  std::string region;
  bool uses_tls = true;
  std::string host;  ///< with a port, if it has one
  std::string root;  ///< what comes before "/KEY" in a request's path
  std::string ca_bundle;
  /// The profile says where the credentials come from. If that fails, the machine's role must not stand in.
  bool uses_only_the_profile = false;
  bool sends_checksums = true;  ///< for the parts of an upload
  uint32_t attempts = 0;        ///< for each request
  uint32_t stall_seconds = 0;   ///< a request that moves no bytes for this long is made again

  std::string endpoint() const { return (uses_tls ? "https://" : "http://") + host; }
};

/// Throws CAIRN_INVALID for a setting that cannot be right.
Settings find_settings(const std::string& bucket);

}  // namespace cairn::plugin::s3
