#include "s3/runtime.h"

#include <aws/common/uri.h>
#include <aws/io/event_loop.h>
#include <aws/io/host_resolver.h>
#include <aws/s3/s3.h>

#include <algorithm>
#include <thread>

#include "cairn/plugin/error.hpp"

namespace cairn::plugin::s3 {
namespace {

aws_client_bootstrap* new_bootstrap() {
  // A host may run a rank for each of its GPUs, so one does not take a thread for every core.
  const auto threads = static_cast<uint16_t>(std::clamp(std::thread::hardware_concurrency(), 2U, 8U));
  const auto loops =
      own(aws_event_loop_group_new_default(allocator(), threads, nullptr), aws_event_loop_group_release, "threads");
  const aws_host_resolver_default_options names{.max_entries = 64, .el_group = loops.get()};
  const auto resolver = own(aws_host_resolver_new_default(allocator(), &names), aws_host_resolver_release, "DNS");
  const aws_client_bootstrap_options options{.event_loop_group = loops.get(), .host_resolver = resolver.get()};
  aws_client_bootstrap* const made = aws_client_bootstrap_new(allocator(), &options);
  if (made == nullptr) fail_to_set_up("networking");
  return made;
}

std::string percent_encode(std::string_view text, int (*append)(aws_byte_buf*, const aws_byte_cursor*)) {
  aws_byte_buf buffer{};
  aws_byte_buf_init(&buffer, allocator(), 3 * text.size());
  const aws_byte_cursor plain = cursor(text);
  append(&buffer, &plain);
  std::string encoded(view(aws_byte_cursor_from_buf(&buffer)));
  aws_byte_buf_clean_up(&buffer);
  return encoded;
}

}  // namespace

aws_allocator* allocator() {
  static aws_allocator* const ready = [] {
    aws_s3_library_init(aws_default_allocator());
    return aws_default_allocator();
  }();
  return ready;
}

aws_client_bootstrap* bootstrap() {
  static aws_client_bootstrap* const shared = new_bootstrap();
  return shared;
}

Ref<aws_tls_ctx> new_tls_context(const std::string& ca_bundle) {
  aws_tls_ctx_options options{};
  aws_tls_ctx_options_init_default_client(&options, allocator());
  const bool is_read = ca_bundle.empty() || aws_tls_ctx_options_override_default_trust_store_from_path(
                                                &options, nullptr, ca_bundle.c_str()) == AWS_OP_SUCCESS;
  aws_tls_ctx* const context = is_read ? aws_tls_client_ctx_new(allocator(), &options) : nullptr;
  aws_tls_ctx_options_clean_up(&options);
  return own(context, aws_tls_ctx_release, "TLS with the certificates of AWS_CA_BUNDLE, or else the system's");
}

void fail_to_set_up(std::string_view what) {
  throw Error(CAIRN_FAILED, "cannot set up " + std::string(what) + ": " + aws_error_str(aws_last_error()));
}

std::string encode_path(std::string_view text) { return percent_encode(text, aws_byte_buf_append_encoding_uri_path); }

std::string encode_parameter(std::string_view text) {
  return percent_encode(text, aws_byte_buf_append_encoding_uri_param);
}

}  // namespace cairn::plugin::s3
