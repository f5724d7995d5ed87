#include "store/prefix_view.h"

#include <set>

#include "base/fail.h"
#include "store/blocks.h"

namespace cairn {

PrefixView::PrefixView(Bucket& bucket, const Path& folder) : bucket_(bucket), prefix_(folder / "") {
  for (const Bucket::Entry& entry : bucket.find(folder, {.recursive = true})) {
    if (entry.object) sizes_[prefix_ + entry.name] = entry.object->size;
  }
}

std::vector<std::string> PrefixView::keys() const {
  std::vector<std::string> names;
  names.reserve(sizes_.size());
  for (const auto& [url, size] : sizes_) names.push_back(url.substr(prefix_.size()));
  return names;
}

Store::Status PrefixView::status(const Path& path, Links /*links*/) {
  if (const auto file = sizes_.find(path); file != sizes_.end()) return {Type::file, file->second};
  const std::string prefix = path / "";
  const auto below = sizes_.lower_bound(prefix);
  return {below != sizes_.end() && below->first.starts_with(prefix) ? Type::folder : Type::none};
}

std::vector<std::string> PrefixView::list(const Path& folder) {
  const std::string prefix = folder / "";
  std::set<std::string> names;
  for (auto file = sizes_.lower_bound(prefix); file != sizes_.end() && file->first.starts_with(prefix); ++file) {
    const std::string rest = file->first.substr(prefix.size());
    if (std::string name = rest.substr(0, rest.find('/')); is_inner_name(name)) names.insert(std::move(name));
  }
  return {names.begin(), names.end()};
}

void PrefixView::refuse(const Path& path) { fail(Kind::failed, "cannot change {} through a view", path.string()); }

}  // namespace cairn
