#include "manifest/markers.h"

#include "config/names.h"
#include "plugin/folder_tables.h"

namespace cairn {
namespace {

/// Empty unless it is a short file.
std::string short_text_of(Store& store, const Path& path, const Store::Status& status) {
  constexpr uint64_t kLongest = 1024;
  if (status.type != Store::Type::file || status.size > kLongest) return "";
  return read_text(store, path, kLongest);
}

}  // namespace

bool has_tombstone(Store& store, const Path& folder, uint64_t size) {
  return size == kTombstone.size() && read_text(store, folder / kManifestName, size) == kTombstone;
}

bool is_unfinished(Store& store, const Path& folder) {
  return exists(store, folder / kClaimName) ||
         has_tombstone(store, folder, store.status(folder / kManifestName, Store::Links::follow).size);
}

std::string read_mark(Store& store, const Path& checkpoint) {
  const Store::Status status = store.status(checkpoint / kMarkName, Store::Links::keep);
  if (status.type == Store::Type::none) return "";
  const std::string text = short_text_of(store, checkpoint / kMarkName, status);
  const std::string mark = text.substr(0, text.find_first_of("\r\n"));
  return is_plain_name(mark) ? mark : "kept";
}

std::optional<Path> read_alias(Store& store, const Path& alias) {
  if (alias.filename() != "latest" && alias.filename() != "best") return std::nullopt;
  const std::string text = short_text_of(store, alias, store.status(alias, Store::Links::keep));
  const std::string name = text.substr(0, text.find_first_of("/\n"));
  if (text != name + "\n" || !is_inner_name(name)) return std::nullopt;
  return alias.parent_path() / name;
}

}  // namespace cairn
