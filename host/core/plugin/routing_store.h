#pragma once

#include "plugin/plugin_bucket.h"

namespace cairn {

/// Serves every place that a user can name: a URL through the storage plugin of its scheme, and any other path through
/// `local`. It connects to each bucket when that is first used, and throws a usage error if it cannot.
class RoutingStore final : public Store {
 public:
  /// `plugins` must outlive this.
  explicit RoutingStore(const PluginPath& plugins, Store& local = Store::local(), OnTransfer on_transfer = {})
      : plugins_(plugins), local_(local), on_transfer_(std::move(on_transfer)) {}

  Store& serving(const Path& path) override;

  std::unique_ptr<File> create(const Path& path, Access access) override { return serving(path).create(path, access); }
  std::unique_ptr<File> open(const Path& path, Access access) override { return serving(path).open(path, access); }
  Status status(const Path& path, Links links) override { return serving(path).status(path, links); }
  std::vector<std::string> list(const Path& folder) override { return serving(folder).list(folder); }
  void remove(const Path& path) override { serving(path).remove(path); }
  bool share(const Path& from, const Path& to) override { return serving(to).share(from, to); }
  void put(const Path& path, std::string_view text) override { serving(path).put(path, text); }
  bool put_if_absent(const Path& path, std::string_view text) override {
    return serving(path).put_if_absent(path, text);
  }
  bool put_if_unchanged(const Path& path, std::string_view expected, std::string_view text) override {
    return serving(path).put_if_unchanged(path, expected, text);
  }
  Path resolve(const Path& path) override { return serving(path).resolve(path); }
  void make_folder(const Path& folder) override { serving(folder).make_folder(folder); }
  void sync_folder(const Path& folder) override { serving(folder).sync_folder(folder); }

 private:
  const PluginPath& plugins_;
  Store& local_;
  OnTransfer on_transfer_;
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Bucket>> buckets_;  ///< by SCHEME://BUCKET
};

}  // namespace cairn
