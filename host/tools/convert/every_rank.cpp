#include "convert/every_rank.h"

#include <algorithm>

#include "base/fail.h"
#include "save/assemble.h"
#include "save/coverage.h"
#include "save/write_items.h"

namespace cairn {

void write_as_every_rank(Store& store, const Path& staging, Plugin& plugin,
                         const std::shared_ptr<const Catalog>& catalog, const ItemSourceFactory& source_of,
                         const std::vector<Attachment>& attachments, Manifest& manifest, BaseWeights* base) {
  const int world_size = catalog->mesh().size();
  // The plans are made again below, since all of them at once could outgrow memory.
  Coverage coverage(*catalog);
  for (int rank = 0; rank < world_size; ++rank) coverage.add(plugin.plan(CatalogView(catalog, rank)));
  manifest.catalog = std::make_shared<Catalog>(coverage.stored(plugin.library()));

  Coverage written(*catalog);
  const Cancelled never = false;
  std::vector<Report> reports;
  for (int rank = 0; rank < world_size; ++rank) {
    const CatalogView view(catalog, rank);
    const std::vector<Item> items = plugin.plan(view);
    written.add(items);
    FolderWriter folder(store, staging, rank);
    reports.push_back(write_items(plugin, view, items, *source_of(items), folder, base, never));
    reports.back().files = folder.finish();
  }
  if (!std::ranges::equal(written.words(), coverage.words())) {
    fail(Kind::failed, "{} made two different plans for one catalog", plugin.library().name());
  }
  assemble(store, staging, plugin, CatalogView(catalog, 0), std::move(reports), attachments, manifest);
}

}  // namespace cairn
