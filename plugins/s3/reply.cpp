#include "s3/reply.h"

#include <aws/auth/auth.h>
#include <aws/http/http.h>
#include <aws/s3/s3.h>

#include <algorithm>
#include <initializer_list>

namespace cairn::plugin::s3 {
namespace {

template <typename Value, typename Choice>
bool is_among(const Value& value, std::initializer_list<Choice> choices) {
  return std::ranges::any_of(choices, [&](const Choice& choice) { return value == choice; });
}

bool lacks_credentials(const Reply& reply) {
  return reply.error >> AWS_ERROR_ENUM_STRIDE_BITS == AWS_C_AUTH_PACKAGE_ID;
}

bool is_unreachable(const Reply& reply) {
  return is_among(reply.error, {AWS_IO_SOCKET_CONNECTION_REFUSED, AWS_IO_SOCKET_TIMEOUT, AWS_IO_SOCKET_NO_ROUTE_TO_HOST,
                                AWS_IO_SOCKET_NETWORK_DOWN, AWS_IO_DNS_INVALID_NAME, AWS_IO_DNS_QUERY_FAILED,
                                AWS_IO_DNS_NO_ADDRESS_FOR_HOST});
}

bool has_wrong_region(const Reply& reply) {
  return reply.status == 301 ||
         is_among(reply.code, {"AuthorizationHeaderMalformed", "InvalidRegion", "IllegalLocationConstraintException"});
}

}  // namespace

std::string Reply::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : "";
}

bool may_pass(const Reply& reply) {
  if (reply.error == AWS_ERROR_S3_REQUEST_TIME_TOO_SKEWED) return false;
  // A 409 is a conditional write that met another, and a 2xx here is one with an error in its body.
  return reply.status < 300 || is_among(reply.status, {408, 409, 429, 500, 502, 503, 504});
}

bool refuses_credentials(const Reply& reply) {
  return is_among(reply.code, {"ExpiredToken", "InvalidAccessKeyId", "InvalidToken", "InvalidTokenId",
                               "SignatureDoesNotMatch", "TokenRefreshRequired"});
}

bool is_busy(const Reply& reply) {
  return is_among(reply.error, {AWS_ERROR_S3_INTERNAL_ERROR, AWS_ERROR_S3_SLOW_DOWN}) ||
         is_among(reply.status, {429, 502, 504});
}

std::string what_happened(const Reply& reply) {
  // The runtime keeps the reply only for errors that it would not retry.
  if (reply.error == AWS_ERROR_S3_INTERNAL_ERROR) return "the server had an internal error";
  if (reply.error == AWS_ERROR_S3_SLOW_DOWN) return "the server is busy, and asks to slow down";
  if (reply.error == AWS_ERROR_HTTP_CHANNEL_THROUGHPUT_FAILURE) return "the server stopped answering";
  if (reply.status == 0) {
    const std::string text = aws_error_str(reply.error);
    return text.substr(0, text.find_last_not_of('.') + 1);
  }
  const std::string status = "the server answered " + std::to_string(reply.status);
  return reply.code.empty() ? status : status + " " + reply.code + " (" + reply.message + ")";
}

std::string explain(const Reply& reply, const Settings& settings, bool has_answered_before) {
  const std::string cause = what_happened(reply);
  const std::string endpoint = settings.endpoint();
  if (lacks_credentials(reply) && settings.uses_only_the_profile) {
    return "the AWS profile gave no credentials. Try it with `aws sts get-caller-identity`. For single sign-on, use a "
           "profile with credential_process = aws configure export-credentials --profile NAME.";
  }
  if (lacks_credentials(reply)) {
    return "found no AWS credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give this "
           "machine a role. In a profile, write the names of those keys in lower case.";
  }
  if (reply.error == AWS_ERROR_S3_REQUEST_TIME_TOO_SKEWED) {
    return "this machine's clock is too far from that of " + endpoint + ". Set the clock, or turn on NTP.";
  }
  if (aws_error_code_is_tls(reply.error)) {
    return "TLS with " + endpoint + " failed: " + cause +
           ". If the server has its own certificate authority, set AWS_CA_BUNDLE. If it has no TLS, write http:// in "
           "AWS_ENDPOINT_URL.";
  }
  if (is_unreachable(reply)) {
    return "cannot reach " + endpoint + ": " + cause + ". Check AWS_ENDPOINT_URL, AWS_REGION and the network.";
  }
  if (has_wrong_region(reply)) {
    const std::string region = reply.header("x-amz-bucket-region");
    return "the bucket is not in the region " + settings.region + ": " + cause + ". Set AWS_REGION" +
           (region.empty() ? " to the bucket's." : "=" + region + ".");
  }
  if (reply.code == "ExpiredToken" || reply.code == "TokenRefreshRequired") {
    return "the AWS credentials have expired. Renew them. A long run needs a role or a profile, since variables "
           "cannot be renewed while it runs.";
  }
  if (refuses_credentials(reply)) {
    return endpoint + " does not accept these credentials: " + cause +
           ". Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, or the profile.";
  }
  if (reply.code == "NoSuchBucket") {
    return "there is no bucket '" + settings.bucket + "' at " + endpoint +
           ". Create it, or check its name and AWS_ENDPOINT_URL.";
  }
  // Only a request for the bucket itself fails with this, and so the server has taken the bucket's name for a key.
  if (reply.code == "NoSuchKey") return cause + ". Check that AWS_ENDPOINT_URL does not end with a bucket's name.";
  if (reply.status == 403) {
    return "permission is denied: " + cause +
           ". Reading needs s3:GetObject and s3:ListBucket. Writing also needs s3:PutObject, s3:DeleteObject, "
           "s3:AbortMultipartUpload and s3:ListBucketMultipartUploads.";
  }
  if (reply.status == 501) {
    return cause +
           ". Cairn needs a server that has conditional writes. If it only lacks checksums, set "
           "AWS_REQUEST_CHECKSUM_CALCULATION=when_required.";
  }
  if (!has_answered_before && !is_busy(reply) && reply.code.empty()) {
    return endpoint + " does not answer as an S3 server does: " + cause +
           ". Check AWS_ENDPOINT_URL, its port, and whether it needs http:// or https://.";
  }
  return cause + ", at " + endpoint + (may_pass(reply) ? ". Try again later, or raise AWS_MAX_ATTEMPTS." : "");
}

}  // namespace cairn::plugin::s3
