#include "engine/transfer_log.h"

#include "base/log.h"
#include "base/text.h"

namespace cairn {

void TransferLog::add(uint64_t bytes) {
  // Leases and manifests are no transfers.
  constexpr uint64_t kLeastBytes = 256 << 10;
  if (bytes < kLeastBytes) return;
  const double now = clock_();
  const std::scoped_lock lock(mutex_);
  if (bytes_ == 0 || now - last_moved_ > kSecondsBetweenLines) {
    bytes_ = 0;
    began_ = last_told_ = now;
  }
  bytes_ += bytes;
  last_moved_ = now;
  if (now - last_told_ < kSecondsBetweenLines) return;
  last_told_ = now;
  log::info("transferring: rank 0 has moved {} in {}, at {}/s", format_size(bytes_), format_duration(now - began_),
            format_size(static_cast<uint64_t>(static_cast<double>(bytes_) / (now - began_))));
}

}  // namespace cairn
