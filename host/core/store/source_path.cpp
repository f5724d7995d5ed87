#include "store/source_path.h"

namespace cairn {
namespace {

std::optional<SourcePath> source_at(Store& store, const Path& path, std::string part) {
  const Store::Type type = store.status(path, Store::Links::follow).type;
  if (type == Store::Type::folder) return SourcePath{path, "", std::move(part)};
  if (type != Store::Type::file) return std::nullopt;
  return SourcePath{path.has_parent_path() ? path.parent_path() : ".", path.filename(), std::move(part)};
}

}  // namespace

std::optional<SourcePath> find_source(Store& store, const Path& path) {
  if (std::optional<SourcePath> as_written = source_at(store, path, "")) return as_written;
  const std::string& text = path.native();
  for (size_t mark = text.rfind('#'); mark != std::string::npos && mark > 0; mark = text.rfind('#', mark - 1)) {
    // A part may have slashes in it, but so may a path that is missing below a folder such as "run#2".
    if (exists(store, text.substr(0, text.find('/', mark)))) break;
    if (std::optional<SourcePath> found = source_at(store, text.substr(0, mark), text.substr(mark + 1))) return found;
  }
  return std::nullopt;
}

SourcePath split_source(Store& store, const Path& path) { return find_source(store, path).value_or(SourcePath{path}); }

SourcePath resolve_links(Store& store, SourcePath source) {
  source.folder = store.resolve(source.folder);
  return source;
}

}  // namespace cairn
