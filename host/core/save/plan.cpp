#include "save/plan.h"

#include <bit>
#include <cstring>

#include "base/checksum.h"
#include "group/together.h"
#include "save/coverage.h"
#include "state/state_json.h"

namespace cairn {
namespace {

/// Most ranks declare the same things, so only one of each kind speaks.
std::shared_ptr<const Catalog> agree_on_catalog(Group& group, const Mesh& mesh,
                                                const std::vector<Declaration>& declarations) {
  const std::string mine = encode_declarations(declarations);
  std::vector<Declared> all;
  for (RankList& ranks : ranks_by_digest(all_gather(group, checksum(mine)))) {
    const std::string theirs = broadcast(group, mine, static_cast<int>(ranks[0]));
    all.push_back({std::move(ranks), decode_declarations(theirs)});
  }
  return std::make_shared<Catalog>(merge_declarations(mesh, all));
}

/// Which of the rank's declarations has the data of each catalog tensor that it holds.
std::vector<size_t> locate_declarations(const Plan& plan) {
  const Catalog& catalog = plan.view->catalog();
  std::vector<size_t> local_of(catalog.size());
  for (size_t local = 0; local < plan.declarations.size(); ++local) {
    const TensorInfo& info = plan.declarations[local].info;
    if (info.tied()) continue;
    size_t tensor = catalog.find(info.model, info.key()).value();
    if (!plan.view->held(tensor)) tensor = catalog.find(info.model, tensor_key(info.name, stack_slot(info))).value();
    local_of[tensor] = local;
  }
  return local_of;
}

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

void route(Group& group, Plan& plan) {
  const Catalog& catalog = plan.view->catalog();
  const std::vector<size_t> local_of = locate_declarations(plan);
  std::vector<std::string> requests(group.size());
  std::map<int, std::vector<Plan::Move>> incoming;
  for (size_t index = 0; index < plan.items.size(); ++index) {
    const Item& item = plan.items[index];
    const auto& held = plan.view->held(item.tensor);
    const auto copy = [&] { add_moves(plan.copies, held->slice, local_of[item.tensor], item, index); };
    if (held && held->slice == item.slice) {
      copy();
      continue;
    }
    catalog.for_each_part(item.tensor, item.slice, [&](const Catalog::Part& part) {
      if (held && held->slice == part.slice) return copy();
      const RankList& replicas = catalog.rank_sets()[part.replicas];
      const int peer = static_cast<int>(replicas[(group.rank() + item.tensor) % replicas.size()]);
      add_moves(incoming[peer], part.slice, 0, item, index);
      write_request(requests[peer], item);
    });
  }
  if (!any_rank(group, !incoming.empty())) return;

  for (auto& [peer, moves] : incoming) plan.receives.push_back({peer, std::move(moves)});
  const std::vector<std::string> asked = all_to_all(group, std::move(requests));
  for (int peer = 0; peer < group.size(); ++peer) {
    if (asked[peer].empty()) continue;
    Plan::Route& outgoing = plan.sends.emplace_back(Plan::Route{peer});
    for (const Item& item : read_requests(asked[peer], catalog)) {
      add_moves(outgoing.moves, plan.view->held(item.tensor).value().slice, local_of[item.tensor], item, 0);
    }
  }
}

}  // namespace

Plan make_plan(Group& group, const Mesh& mesh, Plugin& plugin, std::vector<Declaration> declarations) {
  Plan plan{std::move(declarations)};
  plan.view = std::make_unique<CatalogView>(agree_on_catalog(group, mesh, plan.declarations), group.rank());
  Coverage coverage(plan.view->catalog());
  together(group, [&] {
    plan.items = plugin.plan(*plan.view);
    coverage.add(plan.items);
  });
  group.sum(coverage.words());
  plan.stored = std::make_shared<Catalog>(coverage.stored(plugin.library()));
  route(group, plan);
  return plan;
}

}  // namespace cairn
