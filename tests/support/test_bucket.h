#pragma once

#include <map>

#include "plugin/routing_store.h"
#include "support/files.h"

namespace cairn::test {

/// The plugin of the scheme dir://, which is the template.
inline const Path kStoragePlugins = CAIRN_BUILD_DIR "/tests/storage_plugins";

/// A new, empty folder in a bucket: one that the template keeps on disk, or the one that CAIRN_TEST_BUCKET names.
class TestBucket {
 public:
  TestBucket();

  const Path& url() const { return url_; }
  Path operator/(const Path& name) const { return url_ / name; }
  PluginPath& plugins() { return plugins_; }
  /// Serves local paths too.
  Store& store() { return store_; }
  Bucket& bucket() { return *bucket_at(store_, url_); }

  /// Every object below a URL, by its relative name.
  std::map<std::string, std::string> contents(const Path& folder);
  /// These two copy as a stock client does: every file, through links.
  void upload(const Path& local, const Path& folder);
  void download(const Path& folder, const Path& local);

 private:
  TemporaryFolder files_;
  Path url_;
  PluginPath plugins_{{kStoragePlugins}};
  RoutingStore store_{plugins_};
};

/// Passes each request on to a bucket, once `before` has returned. That may throw, or take its time.
class WatchedBucket final : public Bucket {
 public:
  using Watcher = std::function<void(std::string_view operation, const Path& path)>;

  WatchedBucket(Bucket& real, Watcher before) : real_(real), before_(std::move(before)) {}

  std::optional<Object> read(const Path& path, uint64_t offset, std::span<std::byte> bytes) override {
    return after("read", path).read(path, offset, bytes);
  }
  std::vector<Entry> find(const Path& folder, const Search& search) override {
    return after("find", folder).find(folder, search);
  }
  bool write(const Path& path, std::string_view text, const IfVersion& if_version) override {
    return after("write", path).write(path, text, ignores_conditions ? std::nullopt : if_version);
  }
  std::unique_ptr<Upload> upload(const Path& path, uint64_t expected_size) override {
    return after("upload", path).upload(path, expected_size);
  }
  void copy(const Path& from, const Path& to) override { after("copy", to).copy(from, to); }
  void remove(const Path& path) override { after("remove", path).remove(path); }
  void abort_uploads(const Path& folder) override { after("abort", folder).abort_uploads(folder); }
  uint64_t sharing_threshold() const override { return shares_above; }

  bool ignores_conditions = false;
  uint64_t shares_above = Bucket::sharing_threshold();

 private:
  Bucket& after(std::string_view operation, const Path& path) {
    before_(operation, path);
    return real_;
  }

  Bucket& real_;
  Watcher before_;
};

}  // namespace cairn::test
