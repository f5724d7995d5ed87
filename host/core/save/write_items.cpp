#include "save/write_items.h"

#include <mutex>
#include <set>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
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
    inspect(items_[index], bytes.get(), count);
    return bytes;
  }

  bool finite() const { return finite_; }

  void warn() const {
    if (!diverged_.empty()) log::warning("NaN or infinity in {}", join_some({diverged_.begin(), diverged_.end()}));
    if (overflowed_.empty()) return;
    log::warning(
        "infinity or NaN after the cast to float16, which overflows past 65504, in {}. bf16 has the range of fp32.",
        join_some({overflowed_.begin(), overflowed_.end()}));
  }

 private:
  void inspect(const Item& item, const std::byte* bytes, uint64_t count) {
    const TensorInfo& tensor = catalog_[item.tensor];
    const bool trained = tensor.role == Role::weight && !tensor.frozen;
    const bool may_overflow = item.dtype == kFloat16 && tensor.dtype != kFloat16;
    if ((!trained && !may_overflow) || all_finite(bytes, item.dtype, count / element_size(item.dtype))) return;
    const std::scoped_lock lock(mutex_);
    finite_ = finite_ && !trained;
    (may_overflow ? overflowed_ : diverged_).insert(tensor.title());
  }

  const Catalog& catalog_;
  const std::vector<Item>& items_;
  ItemSource& source_;
  const Cancelled& cancelled_;
  std::mutex mutex_;
  bool finite_ = true;
  std::set<std::string> diverged_;
  std::set<std::string> overflowed_;
};

}  // namespace

Report write_items(Plugin& plugin, const CatalogView& view, const std::vector<Item>& items, ItemSource& source,
                   FolderWriter& folder, BaseWeights* base, const Cancelled& cancelled) {
  WatchedSource watched(view.catalog(), items, source, cancelled);
  std::string result = plugin.save(view, items, watched, folder, base);
  watched.warn();
  return {.result = std::move(result), .finite = watched.finite()};
}

}  // namespace cairn
