#include "s3/client.h"

#include <aws/cal/hash.h>
#include <aws/common/encoding.h>
#include <aws/common/uri.h>
#include <aws/http/connection.h>
#include <aws/http/request_response.h>
#include <aws/io/stream.h>

#include <algorithm>
#include <array>
#include <utility>

#include "s3/retries.h"

namespace cairn::plugin::s3 {
namespace {

/// More than the host has threads for requests.
constexpr uint32_t kConnectionsForRequests = 32;
/// The runtime holds two parts in memory for each.
constexpr uint32_t kConnectionsForTransfers = 10;
/// A wrong setting must show quickly, and so must each further failure in a long outage. A server that has never
/// answered, or has been given up on, gets no more tries than this.
constexpr uint32_t kFewAttempts = 3;
/// A shorter read is a plain request, which copes with more kinds of reply but copies the bytes.
constexpr size_t kLongestSmallRead = 1 << 20;

Ref<aws_uri> parse_endpoint(const std::string& text) {
  Ref<aws_uri> uri(new aws_uri{}, [](aws_uri* parsed) {
    aws_uri_clean_up(parsed);
    delete parsed;
  });
  const aws_byte_cursor bytes = cursor(text);
  if (aws_uri_init_parse(uri.get(), allocator(), &bytes) != AWS_OP_SUCCESS) {
    throw Error(CAIRN_INVALID, text + " is no endpoint. Check AWS_ENDPOINT_URL.");
  }
  return uri;
}

std::string sha256_in_hex(std::span<const std::byte> bytes) {
  std::array<uint8_t, AWS_SHA256_LEN> digest{};
  std::array<char, (2 * AWS_SHA256_LEN) + 1> digits{};
  const aws_byte_cursor input = aws_byte_cursor_from_array(bytes.data(), bytes.size());
  aws_byte_buf binary = aws_byte_buf_from_empty_array(digest.data(), digest.size());
  aws_byte_buf hex = aws_byte_buf_from_empty_array(digits.data(), digits.size());
  if (aws_sha256_compute(allocator(), &input, &binary, 0) != AWS_OP_SUCCESS) fail_to_set_up("a hash");
  const aws_byte_cursor computed = aws_byte_cursor_from_buf(&binary);
  aws_hex_encode(&computed, &hex);
  return digits.data();
}

}  // namespace

Client::Client(Host host, Settings settings)
    : host_(host),
      settings_(std::move(settings)),
      tls_(new_tls_context(settings_.ca_bundle)),
      credentials_(settings_, tls_),
      endpoint_(parse_endpoint(settings_.endpoint())) {
  // send() does the retries of these, since the runtime gives up on statuses such as 429, and cannot tell a wrong
  // setting from an outage.
  requests_ = new_client({.max_active_connections_override = kConnectionsForRequests,
                          .retry_strategy = never_retry().get(),
                          .buffer_pool_factory_fn = ReadBuffers::new_pool,
                          .buffer_pool_user_data = &read_buffers_},
                         settings_.stall_seconds);
  // A server is silent while it joins or copies parts.
  transfers_ = new_client({.max_active_connections_override = kConnectionsForTransfers,
                           .retry_strategy = retry_with_backoff(settings_.attempts).get()},
                          4 * settings_.stall_seconds);
}

aws_signing_config_aws Client::signing() const {
  aws_signing_config_aws config{.config_type = AWS_SIGNING_CONFIG_AWS};
  aws_s3_init_default_signing_config(&config, cursor(settings_.region), credentials_.provider());
  return config;
}

Ref<aws_s3_client> Client::new_client(aws_s3_client_config config, uint32_t stall_seconds) const {
  aws_tls_connection_options tls{};
  const Ref<aws_tls_connection_options> tls_in_use(&tls, aws_tls_connection_options_clean_up);
  if (settings_.uses_tls) aws_tls_connection_options_init_from_ctx(&tls, tls_.get());
  const aws_signing_config_aws signing_config = signing();
  const aws_http_connection_monitoring_options monitoring{
      .minimum_throughput_bytes_per_second = 1, .allowable_throughput_failure_interval_seconds = stall_seconds};
  config.region = cursor(settings_.region);
  config.client_bootstrap = bootstrap();
  config.tls_mode = settings_.uses_tls ? AWS_MR_TLS_ENABLED : AWS_MR_TLS_DISABLED;
  config.tls_connection_options = settings_.uses_tls ? &tls : nullptr;
  config.signing_config = &signing_config;
  config.part_size = kPartSize;
  config.monitoring_options = &monitoring;
  return own(aws_s3_client_new(allocator(), &config), aws_s3_client_release, "S3");
}

Ref<aws_http_message> Client::new_message(const Request& request) const {
  std::string target = settings_.root + (request.key.empty() ? "" : "/" + encode_path(request.key));
  if (target.empty()) target = "/";
  for (char separator = '?'; const auto& [name, value] : request.query) {
    target += std::exchange(separator, '&') + name + "=" + encode_parameter(value);
  }
  auto message = own(aws_http_message_new_request(allocator()), aws_http_message_release, "a request");
  aws_http_message_set_request_method(message.get(), cursor(request.method));
  aws_http_message_set_request_path(message.get(), cursor(target));
  const auto add_header = [&](std::string_view name, std::string_view value) {
    aws_http_message_add_header(message.get(), {.name = cursor(name), .value = cursor(value)});
  };
  add_header("Host", settings_.host);
  for (const auto& [name, value] : request.headers) add_header(name, value);
  if (!request.body) return message;
  add_header("Content-Length", std::to_string(request.body->size()));
  const aws_byte_cursor body = aws_byte_cursor_from_array(request.body->data(), request.body->size());
  const auto stream = own(aws_input_stream_new_from_cursor(allocator(), &body), aws_input_stream_release, "a request");
  aws_http_message_set_body_stream(message.get(), stream.get());
  return message;
}

Reply Client::send_once(const Request& request) {
  const Ref<aws_http_message> message = new_message(request);
  // The server checks the body against the hash that was signed.
  const std::string body_hash = sha256_in_hex(request.body.value_or(std::span<const std::byte>()));
  aws_signing_config_aws signing_config = signing();
  signing_config.signed_body_value = cursor(body_hash);
  aws_s3_meta_request_options options{
      .signing_config = &signing_config, .message = message.get(), .endpoint = endpoint_.get()};
  if (request.destination.size() > kLongestSmallRead) {
    options.type = AWS_S3_META_REQUEST_TYPE_GET_OBJECT;
  } else {
    options.operation_name = cursor(request.operation);
  }
  const bool is_one_part =
      options.type == AWS_S3_META_REQUEST_TYPE_GET_OBJECT && request.destination.size() <= kPartSize;
  Reply reply =
      Exchange(requests_.get(), options, request.destination, is_one_part ? read_buffers_.get() : nullptr).wait();
  if (reply.succeeded() && request.is_whole && !request.is_whole(reply)) {
    reply.error = AWS_ERROR_S3_INVALID_RESPONSE_STATUS;
  }
  return reply;
}

uint32_t Client::attempts_after(const Reply& failure) const {
  if (!has_given_up_ && (has_answered_ || is_busy(failure))) return settings_.attempts;
  // The TLS library takes up to 30 s over each certificate that it refuses.
  return aws_error_code_is_tls(failure.error) ? 1 : std::min(kFewAttempts, settings_.attempts);
}

Reply Client::send(const Request& request) {
  return with_retries(request, [&] { return send_once(request); });
}

Reply Client::with_retries(const Request& request, const std::function<Reply()>& try_once) {
  bool has_reloaded = false;
  for (uint32_t attempt = 1;; ++attempt) {
    Reply reply = try_once();
    if (reply.succeeded() || reply.code == "NoSuchKey") {
      has_answered_ = true;
      has_warned_ = has_given_up_ = false;
      return reply;
    }
    if (refuses_credentials(reply) && !std::exchange(has_reloaded, true)) {
      credentials_.reload();
      continue;
    }
    if (!may_pass(reply)) return reply;
    if (attempt >= attempts_after(reply)) {
      has_given_up_ = true;
      return reply;
    }
    const std::string news = std::string(request.operation) + " of s3://" + settings_.bucket + "/" + request.key +
                             " failed, and is tried again: " + what_happened(reply);
    attempt == kFewAttempts && !has_warned_.exchange(true) ? host_.warn(news) : host_.debug(news);
    pause_after(attempt);
  }
}

std::unique_ptr<Exchange> Client::start_transfer(const Request& request, aws_s3_meta_request_options options) {
  const Ref<aws_http_message> message = new_message(request);
  options.message = message.get();
  options.endpoint = endpoint_.get();
  return std::make_unique<Exchange>(transfers_.get(), options);
}

std::unique_ptr<Exchange> Client::start_upload(const std::string& key, uint64_t part_size) {
  const aws_s3_checksum_config checksums{.location = AWS_SCL_HEADER, .checksum_algorithm = AWS_SCA_CRC32};
  return start_transfer({"PutObject", "PUT", key}, {.type = AWS_S3_META_REQUEST_TYPE_PUT_OBJECT,
                                                    .send_using_async_writes = true,
                                                    .checksum_config = settings_.sends_checksums ? &checksums : nullptr,
                                                    .part_size = part_size});
}

Reply Client::copy(const std::string& from, const std::string& to) {
  const std::string source = "/" + encode_path(from);
  const std::string source_url = settings_.endpoint() + settings_.root + source;
  const Request request{"CopyObject", "PUT", to, {}, {{"x-amz-copy-source", settings_.bucket + source}}};
  const aws_s3_meta_request_options options{.type = AWS_S3_META_REQUEST_TYPE_COPY_OBJECT,
                                            .copy_source_uri = cursor(source_url)};
  const auto copy_once = [&] { return Reply(start_transfer(request, options)->wait()); };
  // The runtime has retried already if it gives no status. A large copy whose last reply was lost finds no upload.
  Reply reply = copy_once();
  const bool is_worth_another = reply.status != 0 && (may_pass(reply) || refuses_credentials(reply));
  return !reply.succeeded() && (is_worth_another || reply.code == "NoSuchUpload") ? with_retries(request, copy_once)
                                                                                  : reply;
}

void Client::fail(const Reply& reply) const {
  throw Error(has_answered_ || is_busy(reply) ? CAIRN_IO_ERROR : CAIRN_INVALID,
              explain(reply, settings_, has_answered_));
}

void Client::require_success(const Reply& reply) const {
  if (!reply.succeeded()) fail(reply);
}

}  // namespace cairn::plugin::s3
