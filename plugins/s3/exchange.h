#pragma once

#include <aws/s3/s3_client.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <span>

#include "s3/read_buffers.h"
#include "s3/reply.h"

namespace cairn::plugin::s3 {

/// One of the runtime's "meta requests" under way, which may be many HTTP requests. Destroying it cancels it.
class Exchange {
 public:
  /// Sets the options' callbacks. The body of a successful reply goes to `destination`, unless that is empty.
  /// With `buffers`, which must be the client's, it is received right there.
  Exchange(aws_s3_client* client, aws_s3_meta_request_options options, std::span<std::byte> destination = {},
           ReadBuffers* buffers = nullptr);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  /// For an upload. Returns once the runtime has copied the bytes, and gives false if the exchange has failed.
  bool write(std::span<const std::byte> bytes, bool is_last);
  const Reply& wait();
  /// Whether a request to open a multipart upload has failed. The server may have opened one all the same.
  bool may_have_left_an_upload() const { return may_have_left_an_upload_; }
  /// Whether it was completed once more after a failure, which may have been only a lost reply.
  bool has_retried_its_completion() const { return failed_completions_ > 1; }

 private:
  static int on_headers(aws_s3_meta_request* request, const aws_http_headers* headers, int status, void* self);
  static int on_body(aws_s3_meta_request* request, const aws_byte_cursor* body, uint64_t offset, void* self);
  static void on_request_done(aws_s3_meta_request* request, aws_s3_request_metrics* metrics, void* self);
  static void on_finish(aws_s3_meta_request* request, const aws_s3_meta_request_result* result, void* self);

  std::span<std::byte> destination_;
  ReadBuffers* buffers_;
  Reply reply_;
  std::atomic<bool> may_have_left_an_upload_ = false;
  std::atomic<int> failed_completions_ = 0;
  std::mutex mutex_;
  std::condition_variable finished_;
  bool has_finished_ = false;
  Ref<aws_s3_meta_request> request_;
};

}  // namespace cairn::plugin::s3
