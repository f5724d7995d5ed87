// Multipart uploads. One that is left unfinished is billed for, and no listing of objects shows it.
#pragma once

#include "s3/client.h"

namespace cairn::plugin::s3 {

/// The runtime cuts it into parts, and sends several at once. Destroying an unfinished one aborts it.
class Upload {
 public:
  Upload(Client& client, std::string key, uint64_t expected_size);

  void append(std::span<const std::byte> bytes);
  void finish();

 private:
  Client& client_;
  std::string key_;
  uint64_t part_size_;
  uint64_t size_ = 0;
  std::unique_ptr<Exchange> exchange_;
};

void abort_uploads_below(Client& client, const std::string& prefix);

}  // namespace cairn::plugin::s3
