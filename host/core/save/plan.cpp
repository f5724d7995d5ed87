#include "save/plan.h"

#include "base/checksum.h"
#include "group/all_ranks.h"
#include "save/coverage.h"
#include "save/export_dtypes.h"
#include "save/routes.h"
#include "state/state_json.h"

namespace cairn {
namespace {

/// Most ranks declare the same things, so only the first rank with each set of declarations broadcasts it.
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
    if (plan.declarations[local].rule.own_shape)
      tensor = find_unstacked(catalog, info, plan.view->rank()).value_or(tensor);
    if (!plan.view->held(tensor)) tensor = catalog.find(info.model, tensor_key(info.name, stack_slot(info))).value();
    local_of[tensor] = local;
  }
  return local_of;
}

void route(Group& group, Plan& plan) {
  const std::vector<size_t> local_of = locate_declarations(plan);
  Sources sources = find_sources(*plan.view, prefer_masters(plan.view->catalog(), plan.items), local_of);
  plan.copies = std::move(sources.copies);
  plan.receives = std::move(sources.receives);
  if (!any_rank(group, !plan.receives.empty())) return;
  plan.sends = answer_requests(*plan.view, all_to_all(group, std::move(sources.requests)), local_of);
}

}  // namespace

Plan make_plan(Group& group, const Mesh& mesh, Plugin& plugin, std::vector<Declaration> declarations) {
  Plan plan{std::move(declarations)};
  plan.view = std::make_unique<CatalogView>(agree_on_catalog(group, mesh, plan.declarations), group.rank());
  Coverage coverage(plan.view->catalog());
  run_briefly_on_all_ranks(group, [&] {
    plan.items = plugin.plan(*plan.view);
    coverage.add(plan.items);
  });
  group.sum(coverage.words());
  plan.stored = std::make_shared<Catalog>(coverage.stored(plugin.library()));
  route(group, plan);
  return plan;
}

}  // namespace cairn
