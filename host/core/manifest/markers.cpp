#include "manifest/markers.h"

#include "config/names.h"
#include "plugin/folder_tables.h"

namespace cairn {
namespace {

/// Empty unless it is a short file.
std::string first_line_of(Store& store, const Path& path, const Store::Status& status) {
  constexpr uint64_t kLongest = 1024;
  if (status.type != Store::Type::file || status.size > kLongest) return "";
  const std::string text = read_text(store, path, kLongest);
  return text.substr(0, text.find_first_of("\r\n"));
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
  const std::string mark = first_line_of(store, checkpoint / kMarkName, status);
  return is_plain_name(mark) ? mark : "kept";
}

std::optional<Path> read_alias(Store& store, const Path& alias) {
  if (alias.filename() != "latest" && alias.filename() != "best") return std::nullopt;
  const std::string name = first_line_of(store, alias, store.status(alias, Store::Links::keep));
  if (!is_inner_name(name) || name.find('/') != std::string::npos) return std::nullopt;
  return alias.parent_path() / name;
}

}  // namespace cairn
