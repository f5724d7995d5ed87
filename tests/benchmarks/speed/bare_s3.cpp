// The limit for a bucket: aws-c-s3 by itself, moving one object from and to memory with the plugin's part size and
// checksums. It shares no code with the plugin.
#include <aws/auth/credentials.h>
#include <aws/common/uri.h>
#include <aws/http/request_response.h>
#include <aws/io/channel_bootstrap.h>
#include <aws/io/event_loop.h>
#include <aws/io/host_resolver.h>
#include <aws/io/stream.h>
#include <aws/s3/s3_client.h>

#include <cstring>
#include <future>
#include <stdexcept>
#include <string>

#include "guarded.h"

namespace cairn::bench {
namespace {

aws_s3_client* new_bare_client() {
  aws_allocator* const allocator = aws_default_allocator();
  aws_s3_library_init(allocator);
  aws_event_loop_group* const loops = aws_event_loop_group_new_default(allocator, 2, nullptr);
  const aws_host_resolver_default_options names{.max_entries = 8, .el_group = loops};
  const aws_client_bootstrap_options network{.event_loop_group = loops,
                                             .host_resolver = aws_host_resolver_new_default(allocator, &names)};
  const aws_credentials_provider_environment_options keys{};
  const aws_byte_cursor region = aws_byte_cursor_from_c_str("us-east-1");
  aws_signing_config_aws signing{.config_type = AWS_SIGNING_CONFIG_AWS};
  aws_s3_init_default_signing_config(&signing, region, aws_credentials_provider_new_environment(allocator, &keys));
  const aws_s3_client_config config{.region = region,
                                    .client_bootstrap = aws_client_bootstrap_new(allocator, &network),
                                    .tls_mode = AWS_MR_TLS_DISABLED,
                                    .signing_config = &signing,
                                    .part_size = 8 << 20};
  return aws_s3_client_new(allocator, &config);
}

struct Transfer {
  char* memory;
  std::promise<int> error;
};

void move_object(const char* url, char* memory, uint64_t size, bool is_upload) {
  static aws_s3_client* const client = new_bare_client();
  aws_allocator* const allocator = aws_default_allocator();
  aws_uri uri{};
  const aws_byte_cursor url_text = aws_byte_cursor_from_c_str(url);
  aws_uri_init_parse(&uri, allocator, &url_text);
  aws_http_message* const message = aws_http_message_new_request(allocator);
  aws_http_message_set_request_method(message, is_upload ? aws_http_method_put : aws_http_method_get);
  aws_http_message_set_request_path(message, uri.path);
  if (is_upload) {
    const std::string length = std::to_string(size);
    aws_http_message_add_header(
        message, {aws_byte_cursor_from_c_str("Content-Length"), aws_byte_cursor_from_c_str(length.c_str())});
    const aws_byte_cursor bytes = aws_byte_cursor_from_array(memory, size);
    aws_input_stream* const body = aws_input_stream_new_from_cursor(allocator, &bytes);
    aws_http_message_set_body_stream(message, body);
    aws_input_stream_release(body);
  }
  Transfer transfer{memory};
  const aws_s3_checksum_config checksums{.location = AWS_SCL_HEADER, .checksum_algorithm = AWS_SCA_CRC32};
  const aws_s3_meta_request_options options{
      .type = is_upload ? AWS_S3_META_REQUEST_TYPE_PUT_OBJECT : AWS_S3_META_REQUEST_TYPE_GET_OBJECT,
      .message = message,
      .checksum_config = is_upload ? &checksums : nullptr,
      .user_data = &transfer,
      .body_callback =
          [](aws_s3_meta_request*, const aws_byte_cursor* body, uint64_t offset, void* user) {
            std::memcpy(static_cast<Transfer*>(user)->memory + offset, body->ptr, body->len);
            return AWS_OP_SUCCESS;
          },
      .finish_callback =
          [](aws_s3_meta_request*, const aws_s3_meta_request_result* result, void* user) {
            std::promise<int>(std::move(static_cast<Transfer*>(user)->error)).set_value(result->error_code);
          },
      .endpoint = &uri};
  std::future<int> done = transfer.error.get_future();
  aws_s3_meta_request* const request = aws_s3_client_make_meta_request(client, &options);
  const int error = request != nullptr ? done.get() : aws_last_error();
  aws_s3_meta_request_release(request);
  aws_http_message_release(message);
  aws_uri_clean_up(&uri);
  if (error != 0) throw std::runtime_error(aws_error_str(error));
}

}  // namespace

extern "C" int bench_move_object(const char* url, char* memory, int64_t size, int64_t is_upload) {
  return guarded([&] { move_object(url, memory, size, is_upload != 0); });
}

}  // namespace cairn::bench
