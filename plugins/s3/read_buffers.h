#pragma once

#include <aws/s3/s3_client.h>

#include <functional>
#include <map>
#include <mutex>
#include <span>

#include "s3/runtime.h"

namespace cairn::plugin::s3 {

/// Takes the place of a client's pool of buffers, and lends it each read's own destination. That saves a copy of every
/// byte, and the pool's memory. Thread-safe.
class ReadBuffers {
 public:
  /// For aws_s3_client_config, whose user data must point to a shared_ptr to this.
  static aws_s3_buffer_pool* new_pool(aws_allocator* allocator, aws_s3_buffer_pool_config config, void* shared);

  /// Calls `start`, which makes a read of one part. The client may ask for its buffer before that has returned.
  aws_s3_meta_request* lend(std::span<std::byte> destination, const std::function<aws_s3_meta_request*()>& start);
  /// For when the read has finished, in case it never asked.
  void take_back(const aws_s3_meta_request* request);

 private:
  static aws_future_s3_buffer_ticket* reserve(aws_s3_buffer_pool* pool, aws_s3_buffer_pool_reserve_meta wanted);

  std::mutex mutex_;
  std::map<const aws_s3_meta_request*, std::span<std::byte>> lent_;
};

}  // namespace cairn::plugin::s3
