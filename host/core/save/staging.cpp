#include "save/staging.h"

#include <algorithm>
#include <utility>

#include "state/cast.h"

namespace cairn {
namespace {

constexpr uint64_t kItemAlignment = 64;
/// Reading a gathered item live takes a round of messages, which costs more than moving this many bytes.
constexpr uint64_t kSmallItem = uint64_t{1} << 20;

struct ItemOrigin {
  bool gathered = false;
  bool changes_in_step = false;
};

std::vector<ItemOrigin> origins_of_items(const Plan& plan, const LiveTensors& tensors) {
  std::vector<ItemOrigin> origins(plan.items.size());
  for (const Plan::Move& move : plan.copies)
    origins[move.item].changes_in_step = !tensors.constant_until_update(move.local);
  for (const Plan::Route& route : plan.receives) {
    for (const Plan::Move& move : route.moves) origins[move.item].gathered = true;
  }
  return origins;
}

}  // namespace

void StagingArea::prepare(uint64_t size, std::vector<std::shared_ptr<Device>> devices) {
  stop_preparing();
  is_preparing = true;
  prepared = overlap.submit([this, size, devices = std::move(devices)] {
    constexpr uint64_t kPageSize = 4096;
    pages.reserve(size, devices);
    for (uint64_t offset = 0; offset < size && is_preparing; offset += kPageSize) pages.data()[offset] = std::byte{0};
  });
}

void StagingArea::stop_preparing() {
  is_preparing = false;
  if (prepared.valid()) std::exchange(prepared, {}).wait();
}

StagingLayout lay_out_staging(const Plan& plan, const LiveTensors& tensors, SaveMode mode, uint64_t limit) {
  const std::vector<Item>& items = plan.items;
  const std::vector<ItemOrigin> origins = origins_of_items(plan, tensors);
  uint64_t room = std::min(limit == 0 ? UINT64_MAX : limit, mode == SaveMode::sync ? kSyncStagingLimit : UINT64_MAX);
  room -= room % kItemAlignment;
  std::vector<uint64_t> staged(items.size());
  const auto stage = [&](size_t item) {
    if (staged[item] > 0) return;
    staged[item] = std::min(items[item].bytes(), room);
    room -= round_up(staged[item], kItemAlignment);
  };
  for (size_t item = 0; item < items.size(); ++item) {
    const bool small_gather = origins[item].gathered && items[item].bytes() <= kSmallItem;
    if (small_gather || (mode == SaveMode::overlap && origins[item].changes_in_step)) stage(item);
  }
  for (size_t item = items.size(); mode != SaveMode::sync && item-- > 0;) stage(item);

  StagingLayout layout;
  for (size_t item = 0; item < items.size(); ++item) {
    const uint64_t live = items[item].bytes() - staged[item];
    const auto first = static_cast<int64_t>(live / element_size(items[item].dtype));
    layout.places.push_back({first, layout.size});
    if (staged[item] > 0) layout.staged.push_back({item, first, items[item].slice.count()});
    layout.size += round_up(staged[item], kItemAlignment);
    layout.live_bytes += live;
    layout.live_gathered |= live > 0 && origins[item].gathered;
    layout.live_changing |= live > 0 && origins[item].changes_in_step;
  }
  return layout;
}

}  // namespace cairn
