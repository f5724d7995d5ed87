#include "group/host_map.h"

#include <algorithm>
#include <utility>

#include "base/cbor.h"
#include "group/alike.h"

namespace cairn {

/// Most hosts have their ranks at the same distances from their first, so only one host of each kind sends those.
HostMap::HostMap(Group& group, std::string own_name)
    : own_rank_(group.rank()), own_name_(std::move(own_name)), hosts_(group.size()) {
  std::vector<uint32_t> distances = ranks_with(group, own_name_);
  const uint32_t own_first = distances.front();
  for (uint32_t& rank : distances) rank -= own_first;
  const bool is_first = std::cmp_equal(own_first, own_rank_);

  for (const auto& [firsts, text] :
       distinct_texts(group, is_first ? std::optional(to_cbor(distances)) : std::nullopt)) {
    const std::vector<uint32_t> kind = from_cbor(text);
    for (const uint32_t first : firsts) {
      for (uint32_t& rank : ranks_.emplace_back(kind)) rank += first;
    }
  }
  std::ranges::sort(ranks_);
  for (int host = 0; host < count(); ++host) {
    for (const uint32_t rank : ranks_[host]) hosts_[rank] = host;
  }
}

size_t HostMap::place_on_host() const {
  const std::vector<uint32_t>& ranks = ranks_on(own());
  return std::ranges::find(ranks, static_cast<uint32_t>(own_rank_)) - ranks.begin();
}

}  // namespace cairn
