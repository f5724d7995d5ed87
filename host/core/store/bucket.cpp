#include "store/bucket.h"

#include <algorithm>

#include "base/fail.h"
#include "base/thread_pool.h"
#include "base/url.h"
#include "store/blocks.h"
#include "store/object_files.h"

namespace cairn {

std::optional<Bucket::Text> Bucket::get(const Path& path, uint64_t limit) {
  // Most are small enough for one request. A larger one is read again whole, so that it is all of one version.
  std::string text(std::min(limit, kBlockSize), '\0');
  while (true) {
    std::optional<Object> object = read(path, 0, std::as_writable_bytes(std::span(text)));
    if (!object) return std::nullopt;
    require_size_within(limit, object->size, path);
    const bool is_whole = object->size <= text.size();
    text.resize(object->size);
    if (is_whole) return Text{std::move(text), std::move(object->version)};
  }
}

bool Bucket::write_own(const Path& path, std::string_view text, const std::string& if_version) {
  const auto is_there = [&] {
    std::string found(text.size(), '\0');
    const std::optional<Object> object = read(path, 0, std::as_writable_bytes(std::span(found)));
    return object && object->size == text.size() && found == text;
  };
  try {
    if (write(path, text, if_version)) return true;
  } catch (const Error& error) {
    if (error.kind() != Kind::io || !is_there()) throw;
    return true;
  }
  return is_there();
}

void Bucket::remove_all(const Path& folder, const std::vector<std::string>& names) {
  // Not Path's operator /, since a key may have two slashes in a row.
  ThreadPool::network().for_each(names.size(), [&](size_t i) { remove(folder.string() + "/" + names[i]); });
}

std::vector<std::string> Bucket::keys_in(const Path& folder) {
  std::vector<std::string> names;
  for (Entry& entry : find(folder, {.recursive = true})) names.push_back(std::move(entry.name));
  return names;
}

std::unique_ptr<File> Bucket::create(const Path& path, Access /*access*/) { return create_object(*this, path); }

std::unique_ptr<File> Bucket::open(const Path& path, Access /*access*/) { return open_object(*this, path); }

Store::Status Bucket::status(const Path& path, Links /*links*/) {
  const Path normal = normal_path(path);
  const bool is_root = parse_url(normal).value().key.empty();
  if (const auto object = is_root ? std::nullopt : read(normal, 0, {})) return {Type::file, object->size};
  return {!find(normal, {.wanted = 1}).empty() || is_root ? Type::folder : Type::none};
}

std::vector<std::string> Bucket::list(const Path& folder) {
  std::vector<std::string> names;
  for (Entry& entry : find(folder, {})) {
    // A console makes an empty object under a folder's own key.
    const bool is_new = !entry.name.empty() && (names.empty() || names.back() != entry.name);
    if (is_new && is_inner_name(entry.name)) names.push_back(std::move(entry.name));
  }
  return names;
}

bool Bucket::share(const Path& from, const Path& to) {
  if (read(to, 0, {})) return false;
  copy(from, to);
  return true;
}

void Bucket::put(const Path& path, std::string_view text) { write(path, text, std::nullopt); }

bool Bucket::put_if_absent(const Path& path, std::string_view text) { return write(path, text, ""); }

bool Bucket::put_if_unchanged(const Path& path, std::string_view expected, std::string_view text) {
  std::string found(expected.size(), '\0');
  const std::optional<Object> object = read(path, 0, std::as_writable_bytes(std::span(found)));
  return object && object->size == expected.size() && found == expected && write(path, text, object->version);
}

void for_each_request(Store& store, const Path& place, size_t count, const std::function<void(size_t)>& task) {
  if (bucket_at(store, place) != nullptr) return ThreadPool::network().for_each(count, task);
  for (size_t i = 0; i < count; ++i) task(i);
}

}  // namespace cairn
