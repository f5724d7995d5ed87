#include "store/store.h"

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "store/bucket.h"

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

ThreadPool& Store::io_threads() { return ThreadPool::io(); }

bool exists(Store& store, const Path& path) { return store.status(path, Store::Links::keep).type != Store::Type::none; }

bool is_folder(Store& store, const Path& path) {
  return store.status(path, Store::Links::follow).type == Store::Type::folder;
}

void require_size_within(uint64_t limit, uint64_t size, const Path& path) {
  if (size <= limit) return;
  fail(Kind::damaged, "{} has {}, more than the limit of {}", path.string(), format_size(size), format_size(limit));
}

std::string read_text(Store& store, const Path& path, uint64_t limit) {
  if (Bucket* const bucket = bucket_at(store, path)) {
    if (std::optional<Bucket::Text> found = bucket->get(path, limit)) return std::move(found->text);
    fail(Kind::damaged, "{} is missing", path.string());
  }
  const Store::Status status = store.status(path, Store::Links::follow);
  if (status.type != Store::Type::file) fail(Kind::damaged, "{} is missing, or is not a file", path.string());
  require_size_within(limit, status.size, path);
  std::string text(status.size, '\0');
  if (store.open(path, Access::buffered)->read(0, std::as_writable_bytes(std::span(text))) < text.size()) {
    fail(Kind::io, "{} became shorter while it was being read", path.string());
  }
  return text;
}

void write_text(Store& store, const Path& path, std::string_view text) {
  const auto file = store.create(path, Access::buffered);
  file->write(0, std::as_bytes(std::span(text)));
  file->sync();
}

void make_folders(Store& store, const Path& folder) {
  if (bucket_at(store, folder) != nullptr) return;
  const Path path = normal_path(folder);
  const Store::Type type = store.status(path, Store::Links::follow).type;
  if (type == Store::Type::folder) {
    // Whoever made it may have died before it was durable. Or its parent may be closed to this user.
    return if_possible([&] { store.sync_folder(path.parent_path()); });
  }
  if (type != Store::Type::none) fail(Kind::io, "cannot create the folder {}: a file has that name", path.string());
  make_folders(store, path.parent_path());
  store.make_folder(path);
  try {
    store.sync_folder(path.parent_path());
  } catch (const Error&) {
    // So that the next attempt makes it anew, and does not trust a second sync.
    if_possible([&] { store.remove(path); });
    throw;
  }
}

void remove_tree(Store& store, const Path& path) {
  const Store::Type type = store.status(path, Store::Links::keep).type;
  if (type == Store::Type::none) return;
  if (type == Store::Type::folder) {
    for (const std::string& name : store.list(path)) remove_tree(store, path / name);
  }
  store.remove(path);
}

}  // namespace cairn
