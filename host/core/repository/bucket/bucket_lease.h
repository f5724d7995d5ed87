#pragma once

#include <atomic>
#include <future>
#include <thread>

#include "store/bucket.h"

namespace cairn {

/// One process's sole right to change something in a bucket. It is a small object, which its holder rewrites every few
/// seconds by compare-and-swap. A newcomer takes it after watching it stand still, so clocks need not agree.
///
/// The holder may have been only frozen. It then finds another's id in the object, and has lost it for good.
class BucketLease {
 public:
  static constexpr double kRenewalSeconds = 2;
  static constexpr double kStandstillSeconds = 20;

  /// What becomes of the object when this is destroyed. One that stays tells a frozen holder that it was displaced.
  enum class Ending : uint8_t { released, removed };

  BucketLease(Bucket& bucket, Path url, Ending ending);
  BucketLease(const BucketLease&) = delete;
  BucketLease& operator=(const BucketLease&) = delete;
  ~BucketLease();

  const std::string& id() const { return id_; }

  /// These two give nothing if they succeed. Otherwise they describe the holder, who was still alive after `patience`
  /// seconds. check_free() changes nothing.
  std::optional<std::string> take(double patience);
  std::optional<std::string> check_free(double patience);

  /// Asks the bucket.
  bool is_still_held();
  /// Goes by the last renewal.
  bool is_known_to_be_lost() const { return is_lost_; }

 private:
  struct State {
    std::string holder;
    std::string process;  ///< for messages
    bool is_free = true;
    std::string version;  ///< empty if there is no object
  };

  State read();
  /// Reads it until it is free, has stood still, or has been renewed after `patience` seconds.
  State watch(double patience);
  std::string text(bool is_released);
  void renew(bool is_released);
  void keep_renewing(const std::future<void>& dismissed);

  Bucket& bucket_;
  Path url_;
  Ending ending_;
  std::string id_;
  std::atomic<uint64_t> renewals_ = 0;
  std::atomic<bool> is_lost_ = false;
  std::promise<void> dismissed_;
  std::thread renewer_;
};

}  // namespace cairn
