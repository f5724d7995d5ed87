// Rank 0 makes up an id for this attempt, and the others ask for it through the store. Each asks under a new random
// name, so that it cannot read an answer that was meant for an earlier process.
#include "distributed/attempt.h"

#include <torch/csrc/distributed/c10d/PrefixStore.hpp>

#include "base/checksum.h"
#include "base/text.h"
#include "distributed/store_calls.h"

namespace cairn {
namespace {

std::string ask_for_attempt(c10d::Store& store, const std::string& rank, double timeout) {
  const std::string name = unique_token();
  store.set("asking/" + rank, name);
  if (!eventually(timeout, [&] { return store.check({"answer/" + name}); })) {
    fail(Kind::failed, "rank 0 has not started within {} s", timeout);
  }
  std::string attempt = store.get_to_str("answer/" + name);
  store.set(attempt + "/told/" + rank, std::string());
  return attempt;
}

std::string announce_attempt(c10d::Store& store, int world_size, double timeout) {
  std::string attempt = unique_token();
  std::vector<std::string> awaited;
  for (int rank = 1; rank < world_size; ++rank) awaited.push_back(std::to_string(rank));
  const auto is_told = [&](const std::string& rank) {
    if (store.check({attempt + "/told/" + rank})) return true;
    if (store.check({"asking/" + rank})) store.set("answer/" + store.get_to_str("asking/" + rank), attempt);
    return false;
  };
  const auto all_are_told = [&] {
    std::erase_if(awaited, is_told);
    return awaited.empty();
  };
  if (!eventually(timeout, all_are_told)) {
    fail(Kind::failed, "rank {} has not started within {} s", join_some(awaited), timeout);
  }
  return attempt;
}

}  // namespace

StorePointer store_of_this_attempt(const Ranks& ranks, double timeout) {
  const auto agree = [ranks, timeout] {
    c10d::PrefixStore store("cairn/attempts", ranks.store);
    return ranks.rank == 0 ? announce_attempt(store, ranks.world_size, timeout)
                           : ask_for_attempt(store, std::to_string(ranks.rank), timeout);
  };
  try {
    return c10::make_intrusive<c10d::PrefixStore>(call_with_timeout(timeout, agree), ranks.store);
  } catch (const std::exception& error) {
    fail(Kind::failed, "rank {} could not join the others: {}", ranks.rank, first_sentence(error));
  }
}

}  // namespace cairn
