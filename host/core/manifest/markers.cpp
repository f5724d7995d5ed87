#include "manifest/markers.h"

#include "config/names.h"
#include "plugin/folder_tables.h"
#include "store/bucket.h"

namespace cairn {
namespace {

/// Nothing if there is no such file, and empty if it is too long to be a marker.
std::optional<std::string> short_text_of(Store& store, const Path& path) {
  constexpr uint64_t kLongest = 1024;
  std::string text(kLongest, '\0');
  // In a bucket, looking first would cost one more request.
  if (Bucket* const bucket = bucket_at(store, path)) {
    const std::optional<Bucket::Object> object = bucket->read(path, 0, std::as_writable_bytes(std::span(text)));
    return object ? std::optional(text.substr(0, object->size <= kLongest ? object->size : 0)) : std::nullopt;
  }
  const Store::Status status = store.status(path, Store::Links::keep);
  if (status.type != Store::Type::file) return std::nullopt;
  return status.size <= kLongest ? read_text(store, path, kLongest) : "";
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
  const std::optional<std::string> text = short_text_of(store, checkpoint / kMarkName);
  if (!text) return "";
  const std::string mark = text->substr(0, text->find_first_of("\r\n"));
  return is_plain_name(mark) ? mark : "kept";
}

std::optional<Path> read_alias(Store& store, const Path& alias) {
  if (alias.filename() != "latest" && alias.filename() != "best") return std::nullopt;
  const std::string text = short_text_of(store, alias).value_or("");
  const std::string name = text.substr(0, text.find_first_of("/\n"));
  if (text != name + "\n" || !is_inner_name(name)) return std::nullopt;
  return alias.parent_path() / name;
}

}  // namespace cairn
