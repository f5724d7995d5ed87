// Works out where the elements of a rank's items come from. `local_of` gives, for each catalog tensor
// that the rank holds, the index of its declaration.
#pragma once

#include "save/plan.h"

namespace cairn {

struct Sources {
  std::vector<Plan::Move> copies;
  std::vector<Plan::Route> receives;
  std::vector<std::string> requests;  ///< for each rank, what it is to send here
};

Sources find_sources(const CatalogView& view, const std::vector<Item>& items, const std::vector<size_t>& local_of);

/// What this rank must send, given each rank's requests to it.
std::vector<Plan::Route> answer_requests(const CatalogView& view, const std::vector<std::string>& requests,
                                         const std::vector<size_t>& local_of);

}  // namespace cairn
