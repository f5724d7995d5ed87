#include "save/routes.h"

#include <bit>
#include <cstring>

namespace cairn {
namespace {

/// An item goes to its holders as words: tensor, dtype, begin, end, offsets, extents.
void write_request(std::string& requests, const Item& item) {
  std::vector<int64_t> words{static_cast<int64_t>(item.tensor), std::bit_cast<uint32_t>(item.dtype), item.slice.begin,
                             item.slice.end};
  words.insert(words.end(), item.slice.offset.begin(), item.slice.offset.end());
  words.insert(words.end(), item.slice.extent.begin(), item.slice.extent.end());
  requests.append(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(int64_t));
}

std::vector<Item> read_requests(const std::string& requests, const Catalog& catalog) {
  std::vector<int64_t> words(requests.size() / sizeof(int64_t));
  std::memcpy(words.data(), requests.data(), requests.size());
  std::vector<Item> items;
  for (size_t at = 0; at < words.size();) {
    const int64_t* const head = &words[at];
    const size_t dimensions = catalog[head[0]].shape.size();
    items.push_back({static_cast<size_t>(head[0]),
                     Slice::from_abi({head + 4, head + 4 + dimensions, head[2], head[3]}, dimensions),
                     std::bit_cast<Dtype>(static_cast<uint32_t>(head[1]))});
    at += 4 + (2 * dimensions);
  }
  return items;
}

void add_moves(std::vector<Plan::Move>& moves, const Slice& held, size_t local, const Item& item, size_t index) {
  for_each_shared_run(held, item.slice, [&](const Run& run) {
    moves.push_back({local, run.first, index, run.second, run.count, item.dtype});
  });
}

}  // namespace

Sources find_sources(const CatalogView& view, const std::vector<Item>& items, const std::vector<size_t>& local_of) {
  const Catalog& catalog = view.catalog();
  Sources sources{.requests = std::vector<std::string>(catalog.mesh().size())};
  std::map<int, std::vector<Plan::Move>> incoming;
  for (size_t index = 0; index < items.size(); ++index) {
    const Item& item = items[index];
    const auto& held = view.held(item.tensor);
    const auto copy = [&] { add_moves(sources.copies, held->slice, local_of[item.tensor], item, index); };
    if (held && held->slice == item.slice) {
      copy();
      continue;
    }
    catalog.for_each_part(item.tensor, item.slice, [&](const Catalog::Part& part) {
      if (held && held->slice == part.slice) return copy();
      const RankList& replicas = catalog.rank_sets()[part.replicas];
      const int peer = static_cast<int>(replicas[(view.rank() + item.tensor) % replicas.size()]);
      add_moves(incoming[peer], part.slice, 0, item, index);
      write_request(sources.requests[peer], item);
    });
  }
  for (auto& [peer, moves] : incoming) sources.receives.push_back({peer, std::move(moves)});
  return sources;
}

std::vector<Plan::Route> answer_requests(const CatalogView& view, const std::vector<std::string>& requests,
                                         const std::vector<size_t>& local_of) {
  std::vector<Plan::Route> sends;
  for (int peer = 0; peer < std::ssize(requests); ++peer) {
    if (requests[peer].empty()) continue;
    Plan::Route& route = sends.emplace_back(Plan::Route{peer});
    for (const Item& item : read_requests(requests[peer], view.catalog())) {
      add_moves(route.moves, view.held(item.tensor).value().slice, local_of[item.tensor], item, 0);
    }
  }
  return sends;
}

}  // namespace cairn
