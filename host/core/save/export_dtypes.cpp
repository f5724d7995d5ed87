#include "save/export_dtypes.h"

#include <set>

#include "base/text.h"
#include "state/cast.h"

namespace cairn {

std::vector<Item> prefer_masters(const Catalog& catalog, std::vector<Item> items) {
  for (Item& item : items) {
    const TensorInfo& weight = catalog[item.tensor];
    if (weight.role != Role::weight || item.dtype.bits <= weight.dtype.bits) continue;
    const auto found = catalog.find(weight.model, tensor_key(weight.name, kMasterSlot));
    if (!found) continue;
    const TensorInfo& master = catalog[*found];
    const bool fits = master.role == Role::master && master.shape == weight.shape && can_cast(master.dtype, item.dtype);
    if (fits) item.tensor = *found;
  }
  return items;
}

void note_cast(const Catalog& source, Manifest& manifest) {
  if (manifest.metrics.empty() || !manifest.metrics_dtype.empty()) return;
  std::set<std::string> dtypes;
  bool is_cast = false;
  for (const TensorInfo& stored : manifest.catalog->entries()) {
    const Dtype dtype = source[source.find(stored.model, stored.key()).value()].dtype;
    is_cast = is_cast || dtype != stored.dtype;
    if (is_model_state(stored.role) && is_castable(dtype)) dtypes.emplace(dtype_name(dtype));
  }
  if (is_cast) manifest.metrics_dtype = join({dtypes.begin(), dtypes.end()}, "+");
}

}  // namespace cairn
