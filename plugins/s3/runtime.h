// The AWS Common Runtime, as C++ sees it.
#pragma once

#include <aws/common/byte_buf.h>
#include <aws/common/string.h>
#include <aws/io/channel_bootstrap.h>
#include <aws/io/tls_channel_handler.h>

#include <memory>
#include <string>
#include <string_view>

namespace cairn::plugin::s3 {

/// Sets the runtime up on first use. Its threads serve every bucket, and live as long as the process.
aws_allocator* allocator();
aws_client_bootstrap* bootstrap();

/// One reference to an object of the runtime.
template <typename Type>
using Ref = std::shared_ptr<Type>;

/// Throws the calling thread's last error in the runtime.
[[noreturn]] void fail_to_set_up(std::string_view what);

/// Takes what one of the runtime's constructors gave, and throws if that was null.
template <typename Type, typename Release>
Ref<Type> own(Type* object, Release release, std::string_view what) {
  if (object == nullptr) fail_to_set_up(what);
  return {object, release};
}

/// It trusts the certificates in the file `ca_bundle`, or the system's if that is empty.
Ref<aws_tls_ctx> new_tls_context(const std::string& ca_bundle);

inline aws_byte_cursor cursor(std::string_view text) { return aws_byte_cursor_from_array(text.data(), text.size()); }
inline std::string_view view(aws_byte_cursor bytes) { return {reinterpret_cast<const char*>(bytes.ptr), bytes.len}; }

/// Percent-encoding. A path keeps its slashes.
std::string encode_path(std::string_view text);
std::string encode_parameter(std::string_view text);

}  // namespace cairn::plugin::s3
