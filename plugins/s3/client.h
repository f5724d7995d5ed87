#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "cairn/plugin/host.hpp"
#include "s3/credentials.h"
#include "s3/exchange.h"

namespace cairn::plugin::s3 {

inline constexpr uint64_t kPartSize = 8 << 20;

using Fields = std::vector<std::pair<std::string, std::string>>;

struct Request {
  const char* operation;  ///< S3's name for it, as in "PutObject"
  const char* method;
  std::string key;  ///< empty for the bucket itself
  Fields query;
  Fields headers;
  std::optional<std::span<const std::byte>> body;
  std::span<std::byte> destination;  ///< for the bytes of an object
  /// Whether a reply with a good status is all that it should be. One that is not counts as a passing failure.
  std::function<bool(const Reply&)> is_whole;
};

/// Signs and sends the requests to one bucket. Thread-safe.
class Client {
 public:
  Client(Host host, Settings settings);

  Host host() const { return host_; }

  /// Tries again, with backoff, while a failure may pass. Gives the last reply.
  Reply send(const Request& request);
  /// These two are multipart transfers, whose requests the runtime makes and retries.
  std::unique_ptr<Exchange> start_upload(const std::string& key, uint64_t part_size);
  Reply copy(const std::string& from, const std::string& to);

  /// Throws the failure: as CAIRN_INVALID if a setting may be to blame, since the bucket has never answered.
  [[noreturn]] void fail(const Reply& reply) const;
  void require_success(const Reply& reply) const;

 private:
  /// Fills in the rest of the config.
  Ref<aws_s3_client> new_client(aws_s3_client_config config, uint32_t stall_seconds) const;
  Ref<aws_http_message> new_message(const Request& request) const;
  std::unique_ptr<Exchange> start_transfer(const Request& request, aws_s3_meta_request_options options);
  aws_signing_config_aws signing() const;
  uint32_t attempts_after(const Reply& failure) const;
  Reply with_retries(const Request& request, const std::function<Reply()>& try_once);
  Reply send_once(const Request& request);

  Host host_;
  Settings settings_;
  Ref<aws_tls_ctx> tls_;
  Credentials credentials_;
  Ref<aws_uri> endpoint_;
  std::shared_ptr<ReadBuffers> read_buffers_ = std::make_shared<ReadBuffers>();
  // Two, so that renewing a lease never waits in line behind the parts of an upload.
  Ref<aws_s3_client> requests_;
  Ref<aws_s3_client> transfers_;
  std::atomic<bool> has_answered_ = false;
  // These two hold until the next success.
  std::atomic<bool> has_warned_ = false;
  std::atomic<bool> has_given_up_ = false;
};

}  // namespace cairn::plugin::s3
