#include "faults/mount.h"

#include <algorithm>
#include <cstring>

#include "base/fail.h"
#include "store/file_system.h"

namespace cairn::test {

bool Call::takes_space() const {
  return operation == "create" || operation == "write" || operation == "truncate" || operation == "share" ||
         operation.starts_with("make_");
}

class Mount::OpenFile final : public File {
 public:
  OpenFile(Mount& mount, int rank, Path path, Disk::Id id, bool holds_lock = false)
      : mount_(mount), disk_(mount.disk_), rank_(rank), path_(std::move(path)), id_(id), holds_lock_(holds_lock) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  ~OpenFile() override {
    const std::scoped_lock lock(mount_.mutex_);
    if (holds_lock_) mount_.locked_.erase(id_);
  }

  size_t read(uint64_t offset, std::span<std::byte> bytes) override {
    size_t count = 0;
    mount_.serve({rank_, "read", path_}, [&](bool botched) {
      const std::string& contents = disk_.contents(id_);
      count = contents.copy(reinterpret_cast<char*>(bytes.data()), bytes.size(), std::min(offset, contents.size()));
      if (botched && count > 0) bytes[count / 2] ^= std::byte{1};
    });
    return count;
  }

  void write(uint64_t offset, std::span<const std::byte> bytes) override {
    mount_.serve({rank_, "write", path_}, [&](bool botched) {
      const size_t count = botched ? bytes.size() / 2 : bytes.size();
      std::string contents = disk_.contents(id_);
      contents.resize(std::max(contents.size(), offset + count));
      contents.replace(offset, count, reinterpret_cast<const char*>(bytes.data()), count);
      disk_.set_contents(id_, std::move(contents));
    });
  }

  void reserve(uint64_t /*size*/) override {}

  void truncate(uint64_t size) override {
    mount_.serve({rank_, "truncate", path_}, [&](bool /*botched*/) {
      std::string contents = disk_.contents(id_);
      contents.resize(size);
      disk_.set_contents(id_, std::move(contents));
    });
  }

  void sync() override {
    mount_.serve({rank_, "sync", path_}, [&](bool botched) { botched ? disk_.fail_sync(id_) : disk_.sync(id_); });
  }

 private:
  Mount& mount_;
  Disk& disk_;
  int rank_;
  Path path_;
  Disk::Id id_;
  bool holds_lock_;
};

class Mount::View final : public FileSystem {
 public:
  View(Mount& mount, int rank) : mount_(mount), disk_(mount.disk_), rank_(rank) {}

  std::unique_ptr<File> create(const Path& path, Access /*access*/) override {
    return file(path, ask("create", path, [&] { return disk_.add(path, Type::file); }));
  }
  std::unique_ptr<File> open(const Path& path, Access /*access*/) override {
    return file(path, ask("open", path, [&] { return disk_.at(path); }));
  }
  Status status(const Path& path, Links links) override {
    return ask("status", path, [&] { return disk_.status(path, links); });
  }
  Path resolve(const Path& path) override {
    return ask("resolve", path, [&] { return disk_.resolve(path); });
  }
  std::vector<Entry> entries(const Path& folder) override {
    return ask("list", folder, [&] {
      std::vector<Entry> found;
      for (const std::string& name : disk_.list(folder)) {
        found.push_back({name, disk_.find(folder / name, Links::keep).value()});
      }
      return found;
    });
  }
  void require_writable(const Path& folder) override {
    ask("require_writable", folder, [&] { return disk_.at(folder); });
  }
  uint64_t sharing_threshold() const override { return kSharingThreshold; }
  /// A file on this disk has one name in a folder, so a second there is a copy that is as durable as a finished file.
  bool share(const Path& from, const Path& to) override {
    return ask("share", to, [&] {
      if (disk_.find(to, Links::keep)) return false;
      if (from.parent_path() != to.parent_path()) {
        disk_.link(from, to);
        return true;
      }
      const std::string contents = disk_.contents(disk_.at(from));
      const Disk::Id copy = disk_.add(to, Type::file);
      disk_.set_contents(copy, contents);
      disk_.sync(copy);
      return true;
    });
  }
  void make_folder(const Path& folder) override {
    ask("make_folder", folder, [&] { return disk_.find(folder, Links::keep) ? 0 : disk_.add(folder, Type::folder); });
  }
  void sync_folder(const Path& folder) override {
    mount_.serve({rank_, "sync_folder", folder},
                 [&](bool botched) { botched ? disk_.fail_sync(disk_.at(folder)) : disk_.sync(disk_.at(folder)); });
  }
  void make_link(const std::string& target, const Path& path) override {
    ask("make_link", path, [&] { return disk_.add(path, Type::link, target); });
  }
  void rename(const Path& from, const Path& to) override {
    mount_.serve({rank_, "rename", to}, [&](bool /*botched*/) { disk_.rename(from, to); });
  }
  void remove(const Path& path) override {
    mount_.serve({rank_, "remove", path}, [&](bool /*botched*/) { disk_.remove(path); });
  }
  std::unique_ptr<File> try_lock(const Path& path) override {
    const Disk::Id id = ask("try_lock", path, [&] {
      return disk_.find(path, Links::follow) ? disk_.at(path) : disk_.add(path, Type::file);
    });
    const std::scoped_lock lock(mount_.mutex_);
    return mount_.locked_.insert(id).second ? file(path, id, true) : nullptr;
  }

 private:
  template <typename Effect>
  std::invoke_result_t<Effect> ask(std::string_view operation, const Path& path, Effect effect) {
    std::invoke_result_t<Effect> result{};
    mount_.serve({rank_, operation, path}, [&](bool /*botched*/) { result = effect(); });
    return result;
  }

  std::unique_ptr<File> file(const Path& path, Disk::Id id, bool holds_lock = false) {
    return std::make_unique<OpenFile>(mount_, rank_, path, id, holds_lock);
  }

  Mount& mount_;
  Disk& disk_;
  int rank_;
};

FileSystem& Mount::storage(int rank) {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<FileSystem>& view = views_[rank];
  if (!view) view = std::make_unique<View>(*this, rank);
  return *view;
}

void Mount::serve(const Call& call, const std::function<void(bool)>& effect) {
  const std::scoped_lock lock(mutex_);
  const Fate fate = judge_ ? judge_(call) : Fate::done;
  if (fate == Fate::done || fate == Fate::botched) effect(fate == Fate::botched);
  if (fate == Fate::refused || (fate == Fate::botched && call.operation != "read")) {
    fail(Kind::io, "cannot {} {}: {}", call.operation, call.path.string(), kInjected);
  }
}

}  // namespace cairn::test
