#include "plugin/base_table.h"

namespace cairn {
namespace {

BaseWeights::Range range_of(const cairn_base_request* request) {
  const cairn_base_request given = copy_sized_struct(request);
  return {text_or_empty(given.model),
          text_or_empty(given.name),
          given.dtype,
          Shape(given.shape, given.shape + given.dimensions),
          given.begin,
          given.end,
          static_cast<std::byte*>(given.destination)};
}

}  // namespace

BaseTable::BaseTable(BaseWeights* base, Boundary& boundary)
    : base_(base), boundary_(boundary), abi_{sizeof(cairn_base), this, has, read} {}

uint32_t BaseTable::has(void* context, const cairn_base_request* tensor) {
  auto& self = *static_cast<BaseTable*>(context);
  bool found = false;
  self.boundary_.serve(nullptr, [&] { found = self.base_->has(range_of(tensor)); });
  return found ? 1 : 0;
}

cairn_status BaseTable::read(void* context, const cairn_base_request* const* requests, uint64_t count,
                             cairn_message* message) {
  auto& self = *static_cast<BaseTable*>(context);
  return self.boundary_.serve(message, [&] {
    std::vector<BaseWeights::Range> ranges(count);
    std::transform(requests, requests + count, ranges.begin(), range_of);
    self.base_->read(ranges);
  });
}

}  // namespace cairn
