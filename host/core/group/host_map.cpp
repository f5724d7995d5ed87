#include "group/host_map.h"

#include <algorithm>

#include "base/checksum.h"

namespace cairn {

HostMap::HostMap(Group& group, std::string own_name)
    : own_rank_(group.rank()),
      own_name_(std::move(own_name)),
      ranks_(ranks_by_digest(all_gather(group, checksum(own_name_)))),
      hosts_(group.size()) {
  for (int host = 0; host < count(); ++host) {
    for (const uint32_t rank : ranks_[host]) hosts_[rank] = host;
  }
}

size_t HostMap::place_on_host() const {
  const std::vector<uint32_t>& ranks = ranks_on(own());
  return std::ranges::find(ranks, static_cast<uint32_t>(own_rank_)) - ranks.begin();
}

}  // namespace cairn
