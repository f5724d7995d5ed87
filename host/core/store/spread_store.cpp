#include "store/spread_store.h"

#include <algorithm>
#include <set>

#include "base/checksum.h"
#include "base/fail.h"
#include "group/all_ranks.h"
#include "group/stall_guard.h"

namespace cairn {
namespace {

class FileOnOtherHost final : public File {
 public:
  FileOnOtherHost(RemoteReads& remote, Path path, SpreadStore::FileElsewhere file)
      : remote_(remote), path_(std::move(path)), file_(file) {}

  size_t read(uint64_t offset, std::span<std::byte> bytes) override {
    const size_t count = std::min<uint64_t>(bytes.size(), file_.size - std::min(offset, file_.size));
    remote_.read(file_.rank, path_, offset, bytes.first(count));
    return count;
  }

  void write(uint64_t /*offset*/, std::span<const std::byte> /*bytes*/) override { refuse(); }
  void reserve(uint64_t /*size*/) override { refuse(); }
  void truncate(uint64_t /*size*/) override { refuse(); }
  void sync() override { refuse(); }

 private:
  [[noreturn]] void refuse() const { fail(Kind::io, "{} is open only for reading", path_.string()); }

  RemoteReads& remote_;
  Path path_;
  SpreadStore::FileElsewhere file_;
};

/// What follows `folder` in `path`, which must lie within that.
std::string rest_after(const Path& folder, const Path& path) {
  return path == folder ? "" : path.lexically_relative(folder).string();
}

std::string as_prefix(const std::string& folder_name) { return folder_name.empty() ? "" : folder_name + "/"; }

bool is_as_recorded(std::string_view text, const FileRecord& record) {
  if (text.size() != record.size) return false;
  for (size_t block = 0; block < record.blocks.size(); ++block) {
    if (checksum(text.substr(block * kBlockSize, kBlockSize)) != record.blocks[block]) return false;
  }
  return true;
}

}  // namespace

bool may_be_index(const FileRecord& file) {
  return file.rank == 0 && file.size <= kChunkSize && file.name.ends_with(".json");
}

SpreadStore::SpreadStore(Store& disk, Group& group, double timeout)
    : disk_(disk),
      group_(group),
      timeout_(timeout),
      remote_(
          group, timeout, [this](const Path& path) { return disk_.open(here(path), Access::direct); },
          [this](const Path& path, int asker) { return refer_(name_within_shown(path).value(), asker); }) {}

void SpreadStore::show(const Path& folder, FilesElsewhere files, Refer refer) {
  shown_ = folder;
  elsewhere_ = std::move(files);
  refer_ = std::move(refer);
  texts_.emplace();
}

void SpreadStore::broadcast_indexes(const std::vector<FileRecord>& files) {
  std::vector<FileRecord> indexes;
  std::ranges::copy_if(files, std::back_inserter(indexes), may_be_index);
  const auto is_elsewhere = [&](const FileRecord& file) { return elsewhere_.contains(file.name); };
  if (!any_rank(group_, std::ranges::any_of(indexes, is_elsewhere))) return;

  std::vector<std::string> texts(indexes.size());
  remote_.serve_during([&] {
    if (!group_.leads()) return;
    const StallGuard guard(timeout_);
    for (size_t i = 0; i < indexes.size(); ++i) {
      // A rank that needs the file will read it by itself, and report the failure.
      failure_of([&] { texts[i] = read_text(*this, shown_ / indexes[i].name, indexes[i].size); });
    }
  });
  for (size_t i = 0; i < indexes.size(); ++i) {
    const std::string text = broadcast(group_, std::move(texts[i]));
    if (is_as_recorded(text, indexes[i]) && elsewhere_.erase(indexes[i].name) > 0) show_text(indexes[i].name, text);
  }
}

Path SpreadStore::here(const Path& path) const {
  const Path normal = normal_path(path);
  for (const auto& [root, root_here] : roots_) {
    if (lies_within(normal, root)) return normal_path(root_here / rest_after(root, normal));
  }
  return path;
}

std::optional<std::string> SpreadStore::name_within_shown(const Path& path) const {
  if (shown_.empty()) return std::nullopt;
  const Path normal = normal_path(path);
  return lies_within(normal, shown_) ? std::optional(rest_after(shown_, normal)) : std::nullopt;
}

/// A file may be opened many times, so the answer is kept.
SpreadStore::FileElsewhere SpreadStore::with_holder(const Path& path, FileElsewhere& file) {
  std::unique_lock lock(mutex_);
  if (!file.only_refers) return file;
  const int referrer = file.rank;
  lock.unlock();
  const int holder = remote_.ask_who_has(referrer, path);
  lock.lock();
  file.rank = holder;
  file.only_refers = false;
  return file;
}

std::unique_ptr<File> SpreadStore::open(const Path& path, Access access) {
  if (const std::optional<std::string> name = name_within_shown(path)) {
    const auto file = elsewhere_.find(*name);
    if (file != elsewhere_.end())
      return std::make_unique<FileOnOtherHost>(remote_, path, with_holder(path, file->second));
    if (exists(*texts_, path)) return texts_->open(path, access);
  }
  return disk_.open(here(path), access);
}

Store::Status SpreadStore::status(const Path& path, Links links) {
  if (const std::optional<std::string> name = name_within_shown(path)) {
    if (const auto file = elsewhere_.find(*name); file != elsewhere_.end()) return {Type::file, file->second.size};
    const auto next = elsewhere_.lower_bound(as_prefix(*name));
    if (next != elsewhere_.end() && next->first.starts_with(as_prefix(*name))) return {Type::folder};
    if (const Status text = texts_->status(path, links); text.type != Type::none) return text;
  }
  return disk_.status(here(path), links);
}

std::vector<std::string> SpreadStore::list(const Path& folder) {
  const std::optional<std::string> name = name_within_shown(folder);
  if (!name) return disk_.list(here(folder));
  std::set<std::string> names;
  const auto add = [&](const std::vector<std::string>& more) { names.insert(more.begin(), more.end()); };
  if (is_folder(disk_, here(folder))) add(disk_.list(here(folder)));
  add(texts_->list(normal_path(folder)));
  const std::string prefix = as_prefix(*name);
  for (auto file = elsewhere_.lower_bound(prefix); file != elsewhere_.end() && file->first.starts_with(prefix);
       ++file) {
    names.insert(file->first.substr(prefix.size(), file->first.find('/', prefix.size()) - prefix.size()));
  }
  return {names.begin(), names.end()};
}

}  // namespace cairn
