#pragma once

#include "group/group.h"

namespace cairn {

/// Which ranks are on which host. Hosts are numbered in the order of their first ranks, so rank 0 is on host 0.
class HostMap {
 public:
  /// Ranks that give the same name are on one host. Collective.
  HostMap(Group& group, std::string own_name);

  int count() const { return static_cast<int>(ranks_.size()); }
  int rank_count() const { return static_cast<int>(hosts_.size()); }
  int host_of(int rank) const { return hosts_.at(rank); }
  /// In rising order.
  const std::vector<uint32_t>& ranks_on(int host) const { return ranks_.at(host); }

  int own() const { return host_of(own_rank_); }
  const std::string& own_name() const { return own_name_; }
  /// This rank's index among those of its host.
  size_t place_on_host() const;

 private:
  int own_rank_;
  std::string own_name_;
  std::vector<std::vector<uint32_t>> ranks_;  ///< by host
  std::vector<int> hosts_;                    ///< by rank
};

}  // namespace cairn
