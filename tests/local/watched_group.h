#pragma once

#include <functional>

#include "base/fail.h"
#include "group/group.h"

namespace cairn::test {

/// Passes calls on, and lets a test see, change or fail what passes.
class WatchedGroup final : public Group {
 public:
  using OnTransfers = std::function<void(std::span<const Transfer>)>;
  using OnBytes = std::function<void(std::span<const std::byte>)>;

  /// Any may be left out.
  struct Hooks {
    OnTransfers before_sending;
    OnTransfers after_receiving;
    OnBytes after_sum;
    OnBytes after_broadcast;
  };

  WatchedGroup(Group& group, Hooks hooks) : group_(group), hooks_(std::move(hooks)) {}

  int rank() const override { return group_.rank(); }
  int size() const override { return group_.size(); }
  void sum(std::span<uint64_t> words) override {
    group_.sum(words);
    if (hooks_.after_sum) hooks_.after_sum(std::as_bytes(words));
  }
  void broadcast(std::span<std::byte> bytes, int root) override {
    group_.broadcast(bytes, root);
    if (hooks_.after_broadcast) hooks_.after_broadcast(bytes);
  }
  void exchange(std::span<const Transfer> sends, std::span<const Transfer> receives) override {
    if (hooks_.before_sending) hooks_.before_sending(sends);
    group_.exchange(sends, receives);
    if (hooks_.after_receiving) hooks_.after_receiving(receives);
  }

 private:
  Group& group_;
  Hooks hooks_;
};

/// For a rank that makes this many exchanges, and throws at the next.
inline WatchedGroup::Hooks leaving_after(int exchanges) {
  return {[exchanges](std::span<const Group::Transfer> /*sends*/) mutable {
    if (exchanges-- == 0) fail(Kind::failed, "this rank has left");
  }};
}

/// Bytes of every value, which repeat only after a length that no page size divides.
inline std::string patterned_bytes(size_t seed, size_t size) {
  std::string bytes(std::min<size_t>(size, 1021), '\0');
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>((i * i / 3) + seed);
  while (bytes.size() < size) bytes += bytes.substr(0, size - bytes.size());
  return bytes;
}

}  // namespace cairn::test
