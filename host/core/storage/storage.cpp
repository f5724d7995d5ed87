#include "storage/storage.h"

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"

namespace cairn {
namespace {

template <typename Work>
void if_possible(Work work) {
  try {
    work();
  } catch (const Error& error) {
    log::debug("{}", error.what());
  }
}

}  // namespace

bool exists(Storage& storage, const Path& path) {
  return storage.status(path, Storage::Links::keep).type != Storage::Type::none;
}

bool is_folder(Storage& storage, const Path& path) {
  return storage.status(path, Storage::Links::follow).type == Storage::Type::folder;
}

std::string read_text(Storage& storage, const Path& path, uint64_t limit) {
  const Storage::Status status = storage.status(path, Storage::Links::follow);
  if (status.type != Storage::Type::file) fail(Kind::damaged, "{} is missing, or is not a file", path.string());
  if (status.size > limit) {
    fail(Kind::damaged, "{} has {}, more than the limit of {}", path.string(), format_size(status.size),
         format_size(limit));
  }
  std::string text(status.size, '\0');
  if (storage.open(path, Access::buffered)->read(0, std::as_writable_bytes(std::span(text))) < text.size()) {
    fail(Kind::io, "{} became shorter while it was being read", path.string());
  }
  return text;
}

void write_text(Storage& storage, const Path& path, std::string_view text) {
  const auto file = storage.create(path, Access::buffered);
  file->write(0, std::as_bytes(std::span(text)));
  file->sync();
}

void replace_text(Storage& storage, const Path& path, std::string_view text) {
  const Path draft = path.parent_path() / ("." + path.filename().string() + ".draft");
  remove_tree(storage, draft);
  write_text(storage, draft, text);
  storage.rename(draft, path);
  storage.sync_folder(path.parent_path());
}

void make_folders(Storage& storage, const Path& folder) {
  const Path path = normal_path(folder);
  const Storage::Type type = storage.status(path, Storage::Links::follow).type;
  if (type == Storage::Type::folder) {
    // Whoever made it may have died before it was durable. Or its parent may be closed to this user.
    return if_possible([&] { storage.sync_folder(path.parent_path()); });
  }
  if (type != Storage::Type::none) fail(Kind::io, "cannot create the folder {}: a file has that name", path.string());
  make_folders(storage, path.parent_path());
  storage.make_folder(path);
  try {
    storage.sync_folder(path.parent_path());
  } catch (const Error&) {
    // So that the next attempt makes it anew, and does not trust a second sync.
    if_possible([&] { storage.remove(path); });
    throw;
  }
}

void remove_tree(Storage& storage, const Path& path) {
  const Storage::Type type = storage.status(path, Storage::Links::keep).type;
  if (type == Storage::Type::none) return;
  if (type == Storage::Type::folder) {
    for (const std::string& name : storage.list(path)) remove_tree(storage, path / name);
  }
  storage.remove(path);
}

Path normal_path(const Path& path) {
  const Path absolute = std::filesystem::absolute(path.empty() ? "." : path);
  // Only the filesystem knows where ".." leads after a link.
  const bool climbs = std::ranges::count(absolute, Path("..")) > 0;
  const Path normal = climbs ? std::filesystem::weakly_canonical(absolute) : absolute.lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

}  // namespace cairn
