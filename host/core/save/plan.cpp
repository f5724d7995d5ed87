#include "save/plan.h"

#include "group/alike.h"
#include "group/all_ranks.h"
#include "group/letters.h"
#include "save/coverage.h"
#include "save/export_dtypes.h"
#include "save/routes.h"
#include "state/state_json.h"

namespace cairn {
namespace {

std::shared_ptr<const Catalog> agree_on_catalog(Group& group, const Mesh& mesh,
                                                const std::vector<Declaration>& declarations) {
  std::vector<Declared> all;
  for (auto& [ranks, text] : distinct_texts(group, encode_declarations(declarations)))
    all.push_back({std::move(ranks), decode_declarations(text)});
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

/// That is what an export into one file asks of its writer.
bool one_rank_gathers_all(Group& group, const Plan& plan) {
  // A run that trains with chunks has chosen never to hold a whole model on one rank.
  if (!plan.stored->has_chunks()) return false;
  uint64_t bytes = 0;
  for (const Item& item : plan.items) bytes += item.bytes();
  return any_rank(group, !plan.receives.empty() && bytes >= plan.stored->bytes());
}

}  // namespace

Plan make_plan(Group& group, const Mesh& mesh, Plugin& plugin, std::vector<Declaration> declarations) {
  Plan plan{std::move(declarations)};
  for (const auto& [info, rule] : plan.declarations)
    plan.held_bytes.push_back(rule.slice_of(info.shape, mesh, group.rank()).count() * element_size(info.dtype));
  plan.view = std::make_unique<CatalogView>(agree_on_catalog(group, mesh, plan.declarations), group.rank());
  Coverage coverage(plan.view->catalog());
  run_briefly_on_all_ranks(group, [&] {
    plan.items = plugin.plan(*plan.view);
    coverage.add(plan.items);
  });
  group.sum(coverage.words());
  plan.stored = std::make_shared<Catalog>(coverage.stored(plugin.library()));
  route(group, plan);
  plan.too_large_to_stage = plan.stored->bytes() > kSyncStagingLimit && one_rank_gathers_all(group, plan);
  return plan;
}

}  // namespace cairn
