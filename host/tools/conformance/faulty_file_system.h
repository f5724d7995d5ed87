#pragma once

#include <functional>

#include "store/file_system.h"

namespace cairn {

/// Passes every call on to the local filesystems, after a hook that may throw or wait.
class FaultyFileSystem : public FileSystem {
 public:
  /// `operation` is the name of the function of FileSystem or File. Called from several threads at once.
  using Hook = std::function<void(std::string_view operation, const Path& path)>;

  explicit FaultyFileSystem(Hook hook) : hook_(std::move(hook)) {}

  std::unique_ptr<File> create(const Path& path, Access access) override;
  std::unique_ptr<File> open(const Path& path, Access access) override;
  Status status(const Path& path, Links links) override { return after("status", path).status(path, links); }
  Path resolve(const Path& path) override { return after("resolve", path).resolve(path); }
  std::vector<Entry> entries(const Path& folder) override { return after("list", folder).entries(folder); }
  void require_writable(const Path& folder) override { after("require_writable", folder).require_writable(folder); }
  bool share(const Path& from, const Path& to) override { return after("share", to).share(from, to); }
  void make_folder(const Path& folder) override { after("make_folder", folder).make_folder(folder); }
  void sync_folder(const Path& folder) override { after("sync_folder", folder).sync_folder(folder); }
  void make_link(const std::string& target, const Path& path) override {
    after("make_link", path).make_link(target, path);
  }
  void rename(const Path& from, const Path& to) override { after("rename", to).rename(from, to); }
  void remove(const Path& path) override { after("remove", path).remove(path); }
  std::unique_ptr<File> try_lock(const Path& path) override { return after("try_lock", path).try_lock(path); }

 private:
  FileSystem& after(std::string_view operation, const Path& path);

  Hook hook_;
};

}  // namespace cairn
