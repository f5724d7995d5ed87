#include "repository/find_base.h"

#include "base/environment.h"
#include "repository/listing.h"
#include "store/source_path.h"

namespace cairn {

BaseReference refer_to_base(Store& store, const Path& base, std::string hash, const Path& draft) {
  const Path path = resolve_links(store, split_source(store, base)).joined();
  return {std::move(hash), path, path.lexically_relative(store.resolve(draft.parent_path()))};
}

Path real_path_of(Store& store, const Path& folder) { return store.resolve(folder); }

std::vector<Path> places_of_base(Store& store, const Path& delta, const BaseReference& base) {
  const Path real_delta = store.resolve(delta);
  const Path recorded = base.place_beside(real_delta);
  std::vector<Path> places{base.path};
  if (!recorded.empty()) places.insert(places.begin(), recorded);
  // A base whose name was needed has had a suffix added, and a user may have renamed one.
  if (!recorded.empty() && is_folder(store, recorded.parent_path())) {
    for (const std::string& name : store.list(recorded.parent_path())) {
      if (name.starts_with(recorded.filename().string() + ".")) places.push_back(recorded.parent_path() / name);
    }
  }
  if (!base.hash.starts_with(kWeightsHashPrefix)) {
    for (const Listed& sibling : list_stream(store, real_delta.parent_path())) {
      if (sibling.summary && sibling.summary->content == base.hash) places.push_back(sibling.path);
    }
  }
  for (const Path& folder : places_in("CAIRN_BASE_PATH")) places.push_back(normal_path(folder));
  return places;
}

}  // namespace cairn
