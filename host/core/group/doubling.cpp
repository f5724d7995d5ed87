#include "group/doubling.h"

#include <algorithm>
#include <bit>

namespace cairn {

void sum_by_doubling(int rank, int size, std::span<uint64_t> words, const Exchange& exchange) {
  using Transfers = std::vector<Group::Transfer>;
  const std::span<std::byte> mine = std::as_writable_bytes(words);
  std::vector<uint64_t> theirs(words.size());
  const auto add_from = [&](int peer, const Transfers& sends) {
    exchange(sends, Transfers{{peer, std::as_writable_bytes(std::span(theirs))}});
    std::ranges::transform(words, theirs, words.begin(), std::plus());
  };

  // Each rank past the last power of two has a partner stand in for it.
  const auto paired = static_cast<int>(std::bit_floor(static_cast<unsigned>(size)));
  if (rank >= paired) {
    exchange(Transfers{{rank - paired, mine}}, {});
    return exchange({}, Transfers{{rank - paired, mine}});
  }
  const bool stands_in = rank + paired < size;
  if (stands_in) add_from(rank + paired, {});
  for (int distance = 1; distance < paired; distance *= 2) {
    const int peer = rank / distance % 2 == 0 ? rank + distance : rank - distance;
    add_from(peer, {{peer, mine}});
  }
  if (stands_in) exchange(Transfers{{rank + paired, mine}}, {});
}

void broadcast_by_doubling(int rank, int size, std::span<std::byte> bytes, int root, const Exchange& exchange) {
  using Transfers = std::vector<Group::Transfer>;
  const int position = (rank - root + size) % size;
  for (int informed = 1; informed < size; informed *= 2) {
    if (position < informed && position + informed < size) {
      exchange(Transfers{{(rank + informed) % size, bytes}}, {});
    } else if (position >= informed && position < 2 * informed) {
      exchange({}, Transfers{{(rank - informed + size) % size, bytes}});
    }
  }
}

}  // namespace cairn
