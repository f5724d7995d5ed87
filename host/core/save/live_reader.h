#pragma once

#include <condition_variable>

#include "cairn/error.h"
#include "save/gather.h"
#include "save/live_tensors.h"

namespace cairn {

/// Gives a plugin what was not staged, straight from the tensors, while the training thread keeps them unchanged.
class LiveReader {
 public:
  /// Training may go on once `bytes` have been read, or at close().
  LiveReader(const Plan& plan, LiveTensors& tensors, uint64_t bytes) : plan_(plan), tensors_(tensors), unread_(bytes) {}

  // For the plugin's threads.

  /// Gives the range's bytes, followed by `rest`. The result may point into a tensor, and training then waits until it
  /// is released. Throws once training has gone on.
  std::shared_ptr<const std::byte> acquire(const ItemRange& range, std::span<const std::byte> rest);
  void throw_if_revoked();
  /// Says that writing has finished on every rank, or has failed.
  void close();

  // For the training thread.

  /// Returns once no rank's tensors are needed any more, and keeps the ranks in touch however long that takes. With
  /// `gathers`, it moves what their plugins ask of each other meanwhile. Collective.
  void serve(Group& group, const Pack& pack, bool gathers);
  /// Makes every later request fail, and returns once the plugin has released all that points into the tensors.
  void revoke(const Error& reason);

 private:
  struct Request {
    ItemRange range;
    std::byte* destination;
    bool answered = false;
  };

  std::shared_ptr<void> begin_reading(uint64_t bytes);
  void fetch(Request request);
  void answer(Group& group, const Pack& pack, const std::vector<Request*>& requests) const;
  bool finished() const { return readers_ == 0 && (closed_ || unread_ == 0); }

  const Plan& plan_;
  LiveTensors& tensors_;
  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t unread_;
  size_t readers_ = 0;
  bool closed_ = false;
  std::optional<Error> revoked_;
  std::vector<Request*> requests_;
};

}  // namespace cairn
