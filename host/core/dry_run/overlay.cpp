#include "dry_run/overlay.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>
#include <system_error>

#include "base/fail.h"

namespace cairn {
namespace {

/// A file, folder or link: one from the disk, which may have been renamed since, or else one made here.
struct OverlayNode {
  using Ptr = std::shared_ptr<OverlayNode>;

  Store::Type type = Store::Type::folder;
  Path on_disk;
  std::string contents;                ///< or a link's target
  std::map<std::string, Ptr> entries;  ///< those met so far; null for one that has been removed

  Ptr find(const std::string& name) {
    if (const auto known = entries.find(name); known != entries.end()) return known->second;
    if (on_disk.empty()) return nullptr;
    const Path path = on_disk / name;
    const Store::Type found = FileSystem::local().status(path, Store::Links::keep).type;
    if (found == Store::Type::none) return nullptr;
    std::error_code no_link;
    return entries[name] = std::make_shared<OverlayNode>(OverlayNode{found, path, read_symlink(path, no_link)});
  }

  void remove(const std::string& name) {
    entries.erase(name);
    if (find(name)) entries[name] = nullptr;
  }
};

[[noreturn]] void refuse(std::string_view action, const Path& path, int error) {
  fail(Kind::io, "cannot {} {}: {}", action, path.string(), std::generic_category().message(error));
}

class OverlayFile final : public File {
 public:
  OverlayFile(OverlayNode::Ptr node, std::mutex& mutex) : node_(std::move(node)), mutex_(mutex) {}

  size_t read(uint64_t offset, std::span<std::byte> bytes) override {
    const std::scoped_lock lock(mutex_);
    const std::string& contents = node_->contents;
    return contents.copy(reinterpret_cast<char*>(bytes.data()), bytes.size(), std::min(offset, contents.size()));
  }

  void write(uint64_t offset, std::span<const std::byte> bytes) override {
    const std::scoped_lock lock(mutex_);
    node_->contents.resize(std::max(node_->contents.size(), offset + bytes.size()));
    std::memcpy(node_->contents.data() + offset, bytes.data(), bytes.size());
  }

  void truncate(uint64_t size) override {
    const std::scoped_lock lock(mutex_);
    node_->contents.resize(size);
  }

  void reserve(uint64_t /*size*/) override {}
  void sync() override {}

 private:
  OverlayNode::Ptr node_;
  std::mutex& mutex_;
};

class Overlay final : public FileSystem {
 public:
  std::unique_ptr<File> create(const Path& path, Access /*access*/) override {
    const std::scoped_lock lock(mutex_);
    return std::make_unique<OverlayFile>(add(path, {Type::file}), mutex_);
  }

  std::unique_ptr<File> open(const Path& path, Access access) override {
    const std::scoped_lock lock(mutex_);
    const OverlayNode::Ptr node = existing("open", path);
    return node->on_disk.empty() ? std::make_unique<OverlayFile>(node, mutex_) : local().open(node->on_disk, access);
  }

  Status status(const Path& path, Links links) override {
    const std::scoped_lock lock(mutex_);
    const OverlayNode::Ptr node = find(path, links);
    if (!node) return {};
    return node->on_disk.empty() ? Status{node->type, node->contents.size()} : local().status(node->on_disk, links);
  }

  Path resolve(const Path& path) override {
    const std::scoped_lock lock(mutex_);
    return follow(path).path;
  }

  void require_writable(const Path&) override {}
  bool share(const Path&, const Path&) override { refuse("share", "", ENOSYS); }

  std::vector<Entry> entries(const Path& folder) override {
    const std::scoped_lock lock(mutex_);
    const OverlayNode::Ptr node = existing("list", folder);
    if (!node->on_disk.empty()) {
      for (const std::string& name : local().list(node->on_disk)) node->find(name);
    }
    std::vector<Entry> names;
    for (const auto& [name, entry] : node->entries) {
      if (entry) names.push_back({name});
    }
    return names;
  }

  void make_folder(const Path& folder) override {
    const std::scoped_lock lock(mutex_);
    if (!find(folder, Links::keep)) add(folder, {Type::folder});
  }

  void sync_folder(const Path& /*folder*/) override {}

  void make_link(const std::string& target, const Path& path) override {
    const std::scoped_lock lock(mutex_);
    add(path, {.type = Type::link, .contents = target});
  }

  void rename(const Path& from, const Path& to) override {
    const std::scoped_lock lock(mutex_);
    const OverlayNode::Ptr node = find(from, Links::keep);
    if (!node) refuse("rename", from, ENOENT);
    folder_to_change("rename", from)->remove(name_of(from));
    folder_to_change("rename to", to)->entries[name_of(to)] = node;
  }

  void remove(const Path& path) override {
    const std::scoped_lock lock(mutex_);
    if (find(path, Links::keep)) folder_to_change("remove", path)->remove(name_of(path));
  }

  /// The real lock is only tried, so that this holds up no job.
  std::unique_ptr<File> try_lock(const Path& path) override {
    const std::scoped_lock lock(mutex_);
    OverlayNode::Ptr node = find(path, Links::follow);
    if (!node) node = add(path, {Type::file});
    if (!node->on_disk.empty() && !local().try_lock(node->on_disk)) return nullptr;
    return std::make_unique<OverlayFile>(node, mutex_);
  }

 private:
  struct Place {
    Path path;
    OverlayNode::Ptr node;
  };

  static std::string name_of(const Path& path) { return normal_path(path).filename(); }

  Place follow(const Path& path, int links_left = 40) {
    if (links_left == 0) refuse("look at", path, ELOOP);
    Place place{"/", root_};
    for (const Path& name : normal_path(path).relative_path()) {
      const OverlayNode::Ptr next = place.node ? place.node->find(name) : nullptr;
      const bool is_link = next && next->type == Type::link;
      place = is_link ? follow(place.path / next->contents, links_left - 1) : Place{place.path / name, next};
    }
    return place;
  }

  OverlayNode::Ptr find(const Path& path, Links links) {
    if (links == Links::follow || name_of(path).empty()) return follow(path).node;
    const OverlayNode::Ptr folder = follow(normal_path(path).parent_path()).node;
    return folder ? folder->find(name_of(path)) : nullptr;
  }

  OverlayNode::Ptr existing(std::string_view action, const Path& path) {
    OverlayNode::Ptr node = follow(path).node;
    if (!node) refuse(action, path, ENOENT);
    return node;
  }

  OverlayNode::Ptr folder_to_change(std::string_view action, const Path& entry) {
    OverlayNode::Ptr folder = follow(normal_path(entry).parent_path()).node;
    if (!folder || folder->type != Type::folder) refuse(action, entry, folder ? ENOTDIR : ENOENT);
    if (!folder->on_disk.empty() && access(folder->on_disk.c_str(), W_OK) != 0) refuse(action, entry, errno);
    return folder;
  }

  OverlayNode::Ptr add(const Path& path, OverlayNode node) {
    if (find(path, Links::keep)) refuse("create", path, EEXIST);
    return folder_to_change("create", path)->entries[name_of(path)] = std::make_shared<OverlayNode>(std::move(node));
  }

  std::mutex mutex_;
  OverlayNode::Ptr root_ = std::make_shared<OverlayNode>(OverlayNode{.on_disk = "/"});
};

}  // namespace

std::unique_ptr<FileSystem> make_overlay() { return std::make_unique<Overlay>(); }

}  // namespace cairn
