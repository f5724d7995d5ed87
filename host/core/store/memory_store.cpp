#include "store/memory_store.h"

#include <algorithm>
#include <set>

#include "base/fail.h"

namespace cairn {
namespace {

class MemoryFile final : public File {
 public:
  MemoryFile(std::shared_ptr<std::string> contents, std::mutex& mutex)
      : contents_(std::move(contents)), mutex_(mutex) {}

  size_t read(uint64_t offset, std::span<std::byte> bytes) override {
    const std::scoped_lock lock(mutex_);
    return contents_->copy(reinterpret_cast<char*>(bytes.data()), bytes.size(), std::min(offset, contents_->size()));
  }

  void write(uint64_t offset, std::span<const std::byte> bytes) override {
    const std::scoped_lock lock(mutex_);
    contents_->resize(std::max(contents_->size(), offset + bytes.size()));
    contents_->replace(offset, bytes.size(), reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }

  void truncate(uint64_t size) override {
    const std::scoped_lock lock(mutex_);
    contents_->resize(size);
  }

  void reserve(uint64_t /*size*/) override {}
  void sync() override {}

 private:
  std::shared_ptr<std::string> contents_;
  std::mutex& mutex_;
};

}  // namespace

MemoryStore::Contents MemoryStore::contents_of(const Path& path) const {
  const auto found = files_.find(path);
  if (found == files_.end()) fail(Kind::io, "cannot open {}: there is no such file", path.string());
  return found->second;
}

std::unique_ptr<File> MemoryStore::create(const Path& path, Access access) {
  if (!put_if_absent(path, "")) fail(Kind::io, "cannot create {}: it exists", path.string());
  return open(path, access);
}

std::unique_ptr<File> MemoryStore::open(const Path& path, Access /*access*/) {
  const std::scoped_lock lock(mutex_);
  return std::make_unique<MemoryFile>(contents_of(path), mutex_);
}

Store::Status MemoryStore::status(const Path& path, Links /*links*/) {
  const std::scoped_lock lock(mutex_);
  if (const auto file = files_.find(path); file != files_.end()) return {Type::file, file->second->size()};
  const std::string prefix = path / "";
  const auto below = files_.lower_bound(prefix);
  return {below != files_.end() && below->first.starts_with(prefix) ? Type::folder : Type::none};
}

std::vector<std::string> MemoryStore::list(const Path& folder) {
  const std::scoped_lock lock(mutex_);
  const std::string prefix = folder / "";
  std::set<std::string> names;
  for (auto file = files_.lower_bound(prefix); file != files_.end() && file->first.starts_with(prefix); ++file) {
    const std::string rest = file->first.substr(prefix.size());
    names.insert(rest.substr(0, rest.find('/')));
  }
  return {names.begin(), names.end()};
}

void MemoryStore::remove(const Path& path) {
  const std::scoped_lock lock(mutex_);
  files_.erase(path);
}

bool MemoryStore::share(const Path& from, const Path& to) {
  const std::scoped_lock lock(mutex_);
  return files_.try_emplace(to, contents_of(from)).second;
}

void MemoryStore::put(const Path& path, std::string_view text) {
  const std::scoped_lock lock(mutex_);
  files_[path] = std::make_shared<std::string>(text);
}

bool MemoryStore::put_if_absent(const Path& path, std::string_view text) {
  const std::scoped_lock lock(mutex_);
  return files_.try_emplace(path, std::make_shared<std::string>(text)).second;
}

bool MemoryStore::put_if_unchanged(const Path& path, std::string_view expected, std::string_view text) {
  const std::scoped_lock lock(mutex_);
  const auto file = files_.find(path);
  if (file == files_.end() || *file->second != expected) return false;
  file->second = std::make_shared<std::string>(text);
  return true;
}

}  // namespace cairn
