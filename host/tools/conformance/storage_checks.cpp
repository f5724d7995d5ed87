#include "conformance/storage_checks.h"

#include <algorithm>
#include <atomic>
#include <random>

#include "base/fail.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "store/blocks.h"

namespace cairn {
namespace {

void expect(bool holds, std::string_view failure) {
  if (!holds) fail(Kind::failed, "{}", failure);
}

std::string text_at(Bucket& bucket, const Path& path) { return read_text(bucket, path, UINT32_MAX); }

std::string version_at(Bucket& bucket, const Path& path) {
  const std::optional<Bucket::Object> object = bucket.read(path, 0, {});
  expect(object && !object->version.empty(), "an object that was written is not found, or has no version");
  return object->version;
}

std::string noise(size_t size) {
  std::string bytes(size, '\0');
  std::ranges::generate(bytes, [random = std::minstd_rand(size + 1)]() mutable { return static_cast<char>(random()); });
  return bytes;
}

/// Folders are shown with a slash.
void expect_listing(Bucket& bucket, const Path& folder, const Bucket::Search& search, std::vector<std::string> wanted) {
  std::vector<std::string> found;
  for (const Bucket::Entry& entry : bucket.find(folder, search))
    found.push_back(entry.name + (entry.object ? "" : "/"));
  std::ranges::sort(found);
  std::ranges::sort(wanted);
  expect(found == wanted, fmt::format("a listing of the prefix '{}' has [{}], and should have [{}]", search.start,
                                      join_some(found), join_some(wanted)));
}

void reads_ranges(Bucket& bucket, const Path& folder) {
  for (const size_t size : {size_t{0}, size_t{10}, 3 * kBlockSize}) {
    const std::string bytes = noise(size);
    bucket.put(folder / "object", bytes);
    for (const size_t offset : {size_t{0}, size / 2, size, size + 5}) {
      for (const size_t count : {size_t{0}, size_t{3}, size + 7}) {
        std::string found(count, '\0');
        const auto object = bucket.read(folder / "object", offset, std::as_writable_bytes(std::span(found)));
        expect(object && object->size == size && found.starts_with(bytes.substr(std::min(offset, size), count)),
               fmt::format("reading {} bytes from {} of an object of {} gives a wrong result", count, offset, size));
      }
    }
  }
}

void tells_what_is_missing(Bucket& bucket, const Path& folder) {
  bucket.put(folder / "a/b", "text");
  expect(!bucket.read(folder / "a", 0, {}) && !bucket.get(folder / "c", 10), "a key that is free is found");
  bucket.remove(folder / "c");
  bucket.remove(folder / "a/b");
  expect(!bucket.read(folder / "a/b", 0, {}), "an object that was removed is found");
  expect_listing(bucket, folder, {.recursive = true}, {});
}

void lists_by_prefix(Bucket& bucket, const Path& folder) {
  for (const char* name : {"run/a", "run/b/c", "run/b/d", "run-2/a", "run.txt", "other"})
    bucket.put(folder / name, name);
  expect_listing(bucket, folder, {}, {"other", "run/", "run-2/", "run.txt"});
  expect_listing(bucket, folder, {.start = "run-"}, {"run-2/"});
  expect_listing(bucket, folder / "run", {}, {"a", "b/"});
  expect_listing(bucket, folder / "run", {.recursive = true}, {"a", "b/c", "b/d"});
  expect(!bucket.find(folder, {.wanted = 1}).empty(), "a listing that wants one key has none");
  expect(
      bucket.find(folder, {.start = "other"}).at(0).object == Bucket::Object{5, version_at(bucket, folder / "other")},
      "`list` and `read` give different sizes or versions");
}

void lists_many(Bucket& bucket, const Path& folder) {
  std::vector<std::string> names(1010);
  for (size_t i = 0; i < names.size(); ++i) names[i] = std::to_string(i);
  ThreadPool::network().for_each(names.size(), [&](size_t i) { bucket.put(folder / names[i], ""); });
  expect_listing(bucket, folder, {}, names);
}

void takes_any_key(Bucket& bucket, const Path& folder) {
  const std::vector<std::string> names{"a b/c  d", "modèle/模型", "a+b=c&d", "100%20", "<x>'\"", "what?#", ".hidden"};
  for (const std::string& name : names) {
    bucket.put(folder / name, name);
    bucket.copy(folder / name, folder / (name + " copy"));
    expect(text_at(bucket, folder / (name + " copy")) == name, "the key '" + name + "' is not read back");
    bucket.remove(folder / (name + " copy"));
    expect_listing(bucket, folder, {.start = name.substr(0, name.find('/')), .recursive = true}, {name});
  }
}

void honours_conditions(Bucket& bucket, const Path& folder) {
  const Path key = folder / "key";
  expect(bucket.write(key, "one", ""), "a `put` to a key that is free is refused");
  const std::string first = version_at(bucket, key);
  expect(!bucket.write(key, "bad", ""), "a `put` that needs a free key replaces an object");
  expect(bucket.write(key, "two", first), "a `put` with the right version is refused");
  expect(!bucket.write(key, "bad", first), "a `put` with an outdated version replaces an object");
  expect(text_at(bucket, key) == "two", "a `put` that was refused has changed the object");
  expect(!bucket.write(folder / "free", "bad", first), "a `put` that needs a version creates an object");
}

void lets_one_writer_win(Bucket& bucket, const Path& folder) {
  std::string condition;
  for (int round = 0; round < 4; ++round) {
    std::atomic<int> winners = 0;
    ThreadPool::network().for_each(8, [&](size_t writer) {
      winners += bucket.write(folder / "key", fmt::format("{} {}", round, writer), condition) ? 1 : 0;
    });
    expect(winners == 1, fmt::format("{} of 8 writers with the same condition succeed", winners.load()));
    condition = version_at(bucket, folder / "key");
  }
}

void uploads(Bucket& bucket, const Path& folder) {
  for (const size_t size : {size_t{0}, size_t{5}, kChunkSize, (2 * kChunkSize) + 3}) {
    const std::string bytes = noise(size);
    const Path key = folder / std::to_string(size);
    const std::unique_ptr<Upload> upload = bucket.upload(key, size % 2 == 0 ? size : 0);
    for (size_t offset = 0; offset < size; offset += kBlockSize - 1) {
      upload->append(std::as_bytes(std::span(std::string_view(bytes).substr(offset, kBlockSize - 1))));
    }
    expect(!bucket.read(key, 0, {}), "an object appears before its upload is finished");
    upload->finish();
    bucket.copy(key, folder / "copy");
    expect(text_at(bucket, key) == bytes, fmt::format("an upload of {} bytes is not read back", size));
    expect(text_at(bucket, folder / "copy") == bytes, fmt::format("a copy of {} bytes is not read back", size));
  }
}

void drops_unfinished_uploads(Bucket& bucket, const Path& folder) {
  const std::string bytes = noise((2 * kChunkSize) + 3);
  const std::unique_ptr<Upload> bystander = bucket.upload(folder / "run-2/key", 0);
  bystander->append(std::as_bytes(std::span(bytes)));
  bucket.upload(folder / "run/key", 0)->append(std::as_bytes(std::span(bytes)));
  bucket.abort_uploads(folder / "run");
  bystander->finish();
  expect_listing(bucket, folder, {.recursive = true}, {"run-2/key"});
}

}  // namespace

std::vector<StorageCheck> storage_checks() {
  return {{"reads any range of what was put", reads_ranges},
          {"tells a free key from an error", tells_what_is_missing},
          {"lists by prefix, with and without folders", lists_by_prefix},
          {"lists more than 1,000 keys", lists_many},
          {"takes keys with spaces, accents and punctuation", takes_any_key},
          {"honours the conditions of a put", honours_conditions},
          {"lets exactly one of several writers win", lets_one_writer_win},
          {"uploads and copies objects of any size", uploads},
          {"drops an unfinished upload, and no other", drops_unfinished_uploads}};
}

}  // namespace cairn
