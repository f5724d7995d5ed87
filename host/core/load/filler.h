#pragma once

#include "plugin/reader.h"
#include "state/pinned.h"

namespace cairn {

/// Reads stored slices into tensors, many to a call and in bounded memory.
class Filler {
 public:
  /// `before_batch` may throw to give up.
  Filler(Reader& reader, std::function<void()> before_batch)
      : reader_(reader), before_batch_(std::move(before_batch)) {}

  /// `dtype` is the stored one. The tensor is filled by finish() at the latest.
  void add(size_t stored, const Slice& slice, Dtype dtype, const LocalTensor& tensor);
  void finish();

 private:
  struct Upload {
    Device* device;
    std::byte* address;
    std::span<const std::byte> bytes;
  };

  void add_on_device(size_t stored, Slice slice, Dtype dtype, Memory& memory);
  void read_batch();
  void wait_for_devices() const;

  Reader& reader_;
  std::function<void()> before_batch_;
  std::vector<Request> requests_;
  std::vector<Memory*> on_host_;  ///< whose requests are in this batch
  uint64_t bytes_ = 0;
  uint64_t copied_bytes_ = 0;  ///< of those, the ones that go through a copy on the host

  std::vector<std::shared_ptr<Device>> devices_;
  std::vector<Memory*> on_device_;
  PinnedPages pinned_;  ///< two halves: one is read into while the other is uploaded
  size_t half_ = 0;
  uint64_t pinned_bytes_ = 0;
  std::vector<Upload> uploads_;
};

}  // namespace cairn
