#pragma once

#include "support/test_bucket.h"

namespace cairn::test {

/// Keeps run folders and their copies in a bucket alike, as a stock client's `sync --delete` does. So an operator can
/// work on folders, and the model can judge them, while the jobs run in the bucket.
class Mirror {
 public:
  explicit Mirror(Path root) : root_(std::move(root)) {}

  Bucket& bucket() { return bucket_.bucket(); }
  Path url_of(const Path& local) const { return bucket_ / local.lexically_relative(root_); }
  /// Puts local paths in place of the URLs in a text.
  std::string localized(std::string text) const;

  /// Leaves the lease out, which saves the wait after a kill.
  void upload(const Path& run);
  void download(const Path& run);

 private:
  Path root_;
  TestBucket bucket_;
};

}  // namespace cairn::test
