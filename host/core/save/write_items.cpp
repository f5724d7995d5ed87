#include "save/write_items.h"

#include "base/fail.h"
#include "base/log.h"
#include "state/cast.h"

namespace cairn {
namespace {

class WatchedSource final : public ItemSource {
 public:
  WatchedSource(const Catalog& catalog, const std::vector<Item>& items, ItemSource& source, const Cancelled& cancelled)
      : catalog_(catalog), items_(items), source_(source), cancelled_(cancelled) {}

  std::shared_ptr<const std::byte> acquire(size_t index, uint64_t offset, uint64_t count) override {
    if (cancelled_) fail(Kind::cancelled, "the save failed on another rank");
    std::shared_ptr<const std::byte> bytes = source_.acquire(index, offset, count);
    const Item& item = items_[index];
    const TensorInfo& tensor = catalog_[item.tensor];
    if (tensor.role == Role::weight && !tensor.frozen && finite_ &&
        !all_finite(bytes.get(), item.dtype, count / element_size(item.dtype)) && finite_.exchange(false)) {
      log::warning("{} holds NaN or infinity as {}", tensor.title(), dtype_name(item.dtype));
    }
    return bytes;
  }

  bool finite() const { return finite_; }

 private:
  const Catalog& catalog_;
  const std::vector<Item>& items_;
  ItemSource& source_;
  const Cancelled& cancelled_;
  std::atomic<bool> finite_ = true;
};

}  // namespace

Report write_items(Plugin& plugin, const CatalogView& view, const std::vector<Item>& items, ItemSource& source,
                   FolderWriter& folder, const Cancelled& cancelled) {
  WatchedSource watched(view.catalog(), items, source, cancelled);
  std::string result = plugin.save(view, items, watched, folder);
  return {.result = std::move(result), .finite = watched.finite()};
}

}  // namespace cairn
