#pragma once

#include <map>

#include "store/bucket.h"

namespace cairn {

/// A folder in a bucket, as one listing showed it. It answers status() and list() from that, so that code which
/// looks at each file does not cost a request for each. It is only for reading.
class PrefixView final : public Store {
 public:
  PrefixView(Bucket& bucket, const Path& folder);

  /// Of all the objects, relative to the folder, sorted.
  std::vector<std::string> keys() const;

  std::unique_ptr<File> open(const Path& path, Access access) override { return bucket_.open(path, access); }
  Status status(const Path& path, Links links) override;
  std::vector<std::string> list(const Path& folder) override;

  std::unique_ptr<File> create(const Path& path, Access /*access*/) override { refuse(path); }
  void remove(const Path& path) override { refuse(path); }
  bool share(const Path& /*from*/, const Path& to) override { refuse(to); }
  void put(const Path& path, std::string_view /*text*/) override { refuse(path); }
  bool put_if_absent(const Path& path, std::string_view /*text*/) override { refuse(path); }
  bool put_if_unchanged(const Path& path, std::string_view /*expected*/, std::string_view /*text*/) override {
    refuse(path);
  }

 private:
  [[noreturn]] static void refuse(const Path& path);

  Bucket& bucket_;
  std::string prefix_;
  std::map<std::string, uint64_t> sizes_;  ///< by URL
};

}  // namespace cairn
